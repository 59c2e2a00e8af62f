package reuse_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

var seeds = flag.Uint64("seeds", 40, "how many histories TestRandomHistories plays")

// history is a series of runs of one definition, which is edited between them, over one volume.
type history struct {
	*world
	random *rand.Rand
	def    *definition
	// files holds the volume, by folder and then by writer.
	files map[string]map[string]string
	// failures is how often an attempt fails.
	failures float64
	// done holds the paths whose success should still stand, and needless those of them that ran again.
	done     map[string]bool
	needless []string
	log      []string
}

func newHistory(t *testing.T, def *definition, random *rand.Rand) *history {
	t.Helper()
	h := &history{world: newWorld(t), def: def, random: random, files: map[string]map[string]string{}, done: map[string]bool{}}
	h.execute = h.work
	h.onParentTask = func(task parentTask) {
		if !task.readOnly {
			h.wipe(task.subPath)
		}
	}
	h.onRecord = func(record engine.Record) {
		if record.Type == engine.ReuseChecked && record.Outcome != nil {
			h.done[record.Name] = true
		}
	}
	return h
}

func (h *history) wipe(folder string) {
	maps.DeleteFunc(h.files, func(name string, _ map[string]string) bool { return folder == "" || name == folder })
}

// work gives a hash of all that the pod can see, the files of the tasks that it depends on included, and writes that to its own file.
func (h *history) work(path string, child plan.Object) plan.Outcome {
	run := child.(*tektonv1.TaskRun)
	task := h.def.find(strings.TrimSuffix(run.Labels["weft.dev/task"], renamedSuffix))
	if h.done[path] && !h.def.mayRunAgain(task) {
		h.needless = append(h.needless, path)
	}
	seen, item := []string{task.name, strconv.Itoa(task.version)}, ""
	for _, param := range run.Spec.Params {
		if seen = append(seen, param.Value.StringVal); param.Name == "item" {
			item = param.Value.StringVal
		}
	}
	for _, other := range h.def.ancestors(task) {
		if task.reads(other) {
			for _, item := range other.iterations() {
				seen = append(seen, h.files[other.folder][other.name+item])
			}
		}
	}
	value, fails := fingerprint.Hash(seen), h.random.Float64() < h.failures
	if fails {
		value = "half written"
	}
	switch {
	case task.writes() && task.cleanup:
		h.wipe(task.folder)
	case task.writes():
		if h.files[task.folder] == nil {
			h.files[task.folder] = map[string]string{}
		}
		h.files[task.folder][task.name+item] = value
	}
	if h.done[path] = !fails; fails {
		return plan.Fail(plan.ReasonFailed, "a step failed")
	}
	return plan.Succeed(map[string]plan.Value{"out": plan.Text(value)})
}

func (h *history) start(resume string, retries int) (result, map[string]string) {
	h.apply(h.def.objects()...)
	played := h.run(request{graph: h.def.graph(), parent: h.def.parent, resume: resume, retries: retries})
	h.log = append(h.log, fmt.Sprintf("%s, resuming %q, under %+v:\n%s\nran %q\n%s", played.name, resume, h.def.parent, h.def.graph(), played.ran, played.whys()))
	results := map[string]string{}
	for _, leaf := range played.leaves() {
		results[leaf.Path] = leaf.Outcome.Results["out"].String()
	}
	return played, results
}

// Every run that succeeds gives what a fresh run of its definition does. With nothing changed or undone, no success runs again.
func TestRandomHistories(t *testing.T) {
	t.Parallel()
	tally := map[string]int{}
	for seed := range *seeds {
		random := rand.New(rand.NewPCG(seed, 0))
		h := newHistory(t, randomDefinition(random), random)
		var names []string
		var versions []*definition
		for range 8 {
			resume, unchanged := h.next(names, versions)
			if !unchanged {
				clear(h.done)
			}
			if last := len(names) - 1; last > 0 && resume != names[last] && oneIn(random, 2) {
				h.delete(names[last])
				names = names[:last]
			}
			h.failures = []float64{0, 0.05, 0.2}[random.IntN(3)]
			played, got := h.start(resume, random.IntN(2))
			names, versions = append(names, played.name), append(versions, h.def)
			if len(h.needless) > 0 {
				t.Fatalf("seed %d runs %q again:\n%s", seed, h.needless, strings.Join(h.log, "\n"))
			}
			if played.Root.Outcome.State != plan.Succeeded {
				tally["failed as "+played.Root.Outcome.Reason]++
				continue
			}
			_, want := newHistory(t, h.def, random).start("", 0)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Fatalf("seed %d differs from a fresh run (-fresh +got):\n%s\n%s", seed, diff, strings.Join(h.log, "\n"))
			}
			count(tally, played)
		}
	}
	t.Log(tally)
	for _, reached := range append(slices.Clone(missReasons), "reused from run", "reused from the cache", "failed as Failed") {
		if tally[reached] == 0 {
			t.Errorf("no history reached %q", reached)
		}
	}
	if invalid := tally["failed as "+plan.ReasonInvalid]; invalid > 0 {
		t.Errorf("%d definitions were invalid", invalid)
	}
}

var missReasons = []string{
	"not the same work", "ran again", "runs after that success", "has since run it", "whose files are now", "the content of", "of StepAction", "what earlier tasks wrote",
	"a run of another Graph or without this task", "the deleted run",
}

func count(tally map[string]int, played result) {
	for _, leaf := range played.leaves() {
		if from, _, _ := strings.Cut(leaf.ReusedFrom, ","); from != "" {
			tally["reused from "+strings.TrimRight(strings.TrimSuffix(strings.TrimRight(from, "0123456789"), "run"), " ")]++
		}
		for _, reason := range missReasons {
			if strings.Contains(leaf.NotReused, reason) {
				tally[reason]++
			}
		}
	}
}

// next edits the definition or goes back to an earlier one, and picks the run to resume, if any.
func (h *history) next(names []string, versions []*definition) (resume string, unchanged bool) {
	if len(names) == 0 {
		return "", false
	}
	switch h.random.IntN(4) {
	case 0:
		return names[len(names)-1], true
	case 1:
		h.def = versions[h.random.IntN(len(versions))]
	case 2:
		h.def = h.def.edited(h.random)
	default:
		h.def = h.def.edited(h.random).edited(h.random)
	}
	return []string{"", names[len(names)-1], names[h.random.IntN(len(names))]}[h.random.IntN(3)], false
}

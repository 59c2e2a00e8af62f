package runner_test

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/agentstep"
	"weft.dev/weft/internal/compile/runclaim"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// recording is a whole run, as the controller of an earlier commit stored it. A journal only
// grows, so each of its beginnings is that run in flight. "make record-journals" adds one. Never edit one.
type recording struct {
	Want struct {
		Results map[string]string `json:"results"`
	} `json:"want"`
	// Children says how each ended, by name.
	Children map[string]plan.Outcome `json:"children"`
	Journals []v1alpha1.Journal      `json:"journals"`

	journal.Batch `json:"-"`
}

// stored is a journal that can only be read.
type stored struct {
	journal.Store
	list v1alpha1.JournalList
}

func (s *stored) List(context.Context, metav1.ListOptions) (*v1alpha1.JournalList, error) {
	return &s.list, nil
}

func readRecordings(t *testing.T) map[string]*recording {
	t.Helper()
	files, _ := filepath.Glob("testdata/format-1/*.json") // the pattern is sound
	recordings := map[string]*recording{}
	for _, file := range files {
		r := &recording{}
		data, err := os.ReadFile(file)
		if err == nil {
			err = json.Unmarshal(data, r)
		}
		if err == nil {
			owner := &metav1.ObjectMeta{UID: types.UID(r.Journals[0].Labels[weft.RunUIDLabel])}
			_, r.Batch, err = journal.Load(t.Context(), &stored{list: v1alpha1.JournalList{Items: r.Journals}}, owner, 0)
		}
		if err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		recordings[strings.TrimSuffix(filepath.Base(file), ".json")] = r
	}
	return recordings
}

func TestEveryKindHasARecordedRun(t *testing.T) {
	recorded, remote := map[schema.GroupKind]bool{}, false
	for _, r := range readRecordings(t) {
		kind := compile.TypeOf(&r.Source.Spec)
		recorded[kind.GroupVersionKind().GroupKind()] = true
		remote = remote || len(r.Candidates("")) > 0
	}
	for kind := range all.Kinds.Served() {
		if !recorded[kind.GroupVersionKind().GroupKind()] {
			t.Errorf("no fixture is of %s %s; add a case to test/apiserver/testdata/upgrade, and run make record-journals", kind.APIVersion, kind.Kind)
		}
	}
	if !remote {
		t.Error("no fixture has a child on another cluster")
	}
}

// missesOnce lists the nodes of each recording whose fingerprint has since changed, as the changelog says.
var missesOnce = map[string][]string{"kfppipeline": {"for-loop-1[10]/score", "for-loop-1[25]/score", "pick"}}

// If this fails, runs in flight would not survive the upgrade, or earlier successes would not be reused after it.
func TestRecordedRunsFinishFromEveryPoint(t *testing.T) {
	for name, r := range readRecordings(t) {
		t.Run(name, func(t *testing.T) {
			want := courseOf(r.Records)
			for cut := 0; cut <= len(r.Records) && !t.Failed(); cut++ {
				// The records of one step have one time, and are stored together.
				if cut > 0 && cut < len(r.Records) && r.Records[cut].At == r.Records[cut-1].At {
					continue
				}
				records, outcome := r.finish(t, r.Records[:cut])
				missOnce := cmpopts.IgnoreMapEntries(func(path string, _ plan.Fingerprint) bool { return slices.Contains(missesOnce[name], path) })
				if diff := cmp.Diff(want, courseOf(records), cmpopts.EquateEmpty(), missOnce); diff != "" {
					t.Errorf("after record %d of %d, the run goes another way (-recorded +now):\n%s", cut, len(r.Records), diff)
				}
				for result, value := range r.Want.Results {
					if got, given := outcome.Results[result]; !given || got.String() != value {
						t.Errorf("after record %d, the result %s is %q, want %q", cut, result, got, value)
					}
				}
			}
		})
	}
}

// course is what a run did, apart from order, times and wording.
type course struct {
	// Launches counts each name, with its cluster.
	Launches     map[string]int
	Fingerprints map[string]plan.Fingerprint
	// Ends gives the state and reason of each node, and Results its results.
	Ends    map[string]string
	Results map[string]string
}

func courseOf(records []engine.Record) course {
	c := course{map[string]int{}, map[string]plan.Fingerprint{}, map[string]string{}, map[string]string{}}
	for _, record := range records {
		switch record.Type {
		case engine.Launched:
			c.Launches[record.Name+" "+record.Cluster]++
		case engine.ReuseChecked:
			// What cannot be read makes no success differ, and so is left out.
			c.Fingerprints[record.Name] = record.Fingerprint.Without(func(part string) bool { return record.Fingerprint[part] == plan.Unknown })
		case engine.Ended:
			c.Ends[record.Node] = string(record.Outcome.State) + " " + record.Outcome.Reason
			for name, value := range record.Outcome.Results {
				c.Results[record.Node+" "+name] = value.JSON()
			}
		}
	}
	return c
}

// finish restores the run, and gives it the answers and the children's ends that it had then.
func (r *recording) finish(t *testing.T, past []engine.Record) ([]engine.Record, plan.Outcome) {
	t.Helper()
	run, err := journal.Batch{Source: r.Source, Records: past}.Replay(all.Kinds.CompilerFor(&r.Source.Spec), engine.Hooks{Successes: r, Clusters: r})
	if err != nil {
		t.Fatalf("after record %d: %v", len(past), err)
	}
	records, now := slices.Clone(past), r.Source.Started
	if len(past) > 0 {
		now = past[len(past)-1].At.Time()
	}
	for events := []engine.Event(nil); !run.Done(); {
		out := run.Step(now, events...)
		records, events = append(records, out.Records...), r.replies(t, run, out)
		if len(events) == 0 && !run.Done() {
			if out.Wake.IsZero() || out.Wake.Sub(now) > time.Hour {
				t.Fatalf("after record %d, the run hangs at %+v", len(past), run.Summary().Counts)
			}
			now = out.Wake
		}
	}
	return records, run.Summary().Outcome
}

func (r *recording) replies(t *testing.T, run *engine.Run, out engine.Output) (events []engine.Event) {
	t.Helper()
	for _, launch := range out.Launches {
		outcome, known := r.Children[launch.Name]
		if !known {
			t.Fatalf("%q launches %s, and the recorded run had only %q", launch.Path, launch.Name, slices.Sorted(maps.Keys(r.Children)))
		}
		if _, err := launch.Child.Build(launch.Attempt); err != nil {
			t.Fatalf("building %s: %v", launch.Name, err)
		}
		events = append(events, engine.Finished{Child: launch.Name, Outcome: outcome})
	}
	for _, request := range out.Requests {
		at := slices.IndexFunc(r.Records, func(record engine.Record) bool {
			return record.Type == engine.AnswerStored && record.Request == request
		})
		_, optional := compile.SnapshotKind(request)
		switch {
		case at >= 0:
			events = append(events, engine.Answered{Request: request, Answer: r.Records[at].Answer})
		case agentstep.DefaultStoreLookup.Matches(request):
			events = append(events, engine.Answered{Request: request, Answer: agentstep.DefaultStoreLookup.OfflineAnswer(request)})
		case optional, runclaim.TakeoverLookup.Matches(request), slices.Contains([]string{compile.ClaimLookup.Kind, compile.ConfigMapDigestLookup.Kind, compile.ImageDigestLookup.Kind}, request.Kind):
			events = append(events, engine.Answered{Request: request, Answer: []byte("{}")})
		default:
			t.Fatalf("the run asks for %+v, which the recorded run did not", request)
		}
	}
	tickets, _ := run.Tickets()
	for _, ticket := range tickets {
		if !ticket.Granted {
			events = append(events, engine.Granted{Ticket: ticket.Number})
		}
	}
	return events
}

// WritesMeanwhile implements engine.SuccessFinder.
func (*recording) WritesMeanwhile([]plan.Mount) []*engine.Writes { return nil }

// FindSuccess implements engine.SuccessFinder.
func (r *recording) FindSuccess(work *engine.Work, _ *engine.Writes) engine.Match {
	for _, record := range r.Records {
		if record.Type == engine.ReuseChecked && record.Name == work.Path && record.Outcome != nil {
			return engine.Match{Success: &engine.Success{Outcome: *record.Outcome}, Why: record.Why}
		}
	}
	return engine.Match{}
}

// Candidates implements engine.ClusterSelector, with the clusters that the run used.
func (r *recording) Candidates(string) map[string]int {
	used := map[string]int{}
	for _, record := range r.Records {
		if record.Cluster != "" {
			used[record.Cluster] = 0
		}
	}
	return used
}

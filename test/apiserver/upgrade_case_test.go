package apiserver

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/run/status"
	jobsmanager "weft.dev/weft/pkg/apis/jobsmanager/v1beta1"
	"weft.dev/weft/test/harness"
)

// upgradeCase is a file of testdata/upgrade. It has a namespace of its own. A child goes by RUN/PATH.
type upgradeCase struct {
	// Needs is a path under config/ that the old release must have.
	Needs    string            `json:"needs"`
	Settings map[string]string `json:"settings"`
	Before   upgradeSteps      `json:"before"`
	After    upgradeSteps      `json:"after"`
	// Script says how children end. Any other succeeds at once, with its param "input" as its result "output".
	Script map[string]scriptedChild `json:"script"`
	// Children are all that may be created, once for each attempt.
	Children []string `json:"children"`
	// Misses are further children, which only an upgrade causes: the new release cannot reuse the old one's successes for them.
	Misses []string `json:"misses"`
	// OneAtATime has them run in that order, and never two together.
	OneAtATime bool                 `json:"oneAtATime"`
	Runs       map[string]runEnding `json:"runs"`
	// ManagedJobs gives the status that each must reach.
	ManagedJobs map[string]string `json:"managedJobs"`
	// Fixtures gives the runs whose journals are recorded, by the name of the file.
	Fixtures map[string]string `json:"fixtures"`

	name string
	site *installation
	uids map[string]types.UID
	// seen holds the children in order of appearance.
	seen []*seenChild
}

type upgradeSteps struct {
	// Objects are applied in order. One waits for the value of a $(runs.RUN.results.NAME), or of an open approval's $(runs.RUN.request).
	Objects []json.RawMessage `json:"objects"`
	// Await gives a part of the reason and message that each run must then show.
	Await map[string]string `json:"await"`
	Then  *upgradeSteps     `json:"then"`
}

type runEnding struct {
	Reason string `json:"reason"`
	// Results leaves out those whose value differs from run to run.
	Results map[string]string `json:"results"`
}

func readUpgradeCases(t *testing.T, site *installation, from string) []*upgradeCase {
	t.Helper()
	files, err := filepath.Glob("testdata/upgrade/*.yaml")
	site.must(err)
	var cases []*upgradeCase
	for _, file := range files {
		c := &upgradeCase{name: strings.TrimSuffix(filepath.Base(file), ".yaml"), site: site, uids: map[string]types.UID{}}
		text, err := os.ReadFile(file)
		site.must(err)
		if err := yaml.UnmarshalStrict(text, c); err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		if _, err := os.Stat(filepath.Join("../../config", c.Needs)); err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		if _, err := os.Stat(filepath.Join(from, "config", c.Needs)); err != nil {
			t.Logf("leaving out %s, as %s has no config/%s", c.name, filepath.Base(from), c.Needs)
			continue
		}
		site.put("", parseObjects(t, "{apiVersion: v1, kind: Namespace, metadata: {name: "+c.name+"}}")[0])
		site.put(c.name, parseObjects(t, workTask)[0])
		cases = append(cases, c)
	}
	return cases
}

var runReference = regexp.MustCompile(`\$\(runs\.([\w-]+)\.(?:results\.([\w-]+)|request)\)`)

// valueOf is empty until the run has that value.
func (c *upgradeCase) valueOf(reference string) string {
	names := runReference.FindStringSubmatch(reference)
	run := c.run(names[1])
	if result := names[2]; result != "" {
		return harness.Results(run)[result]
	}
	if approvals := status.Details(run).Approvals; len(approvals) > 0 {
		return approvals[0].Request
	}
	return ""
}

// reach takes the steps that it can, and says what is still lacking.
func (c *upgradeCase) reach(steps *upgradeSteps) (lacking string) {
	for ; len(steps.Objects) > 0; steps.Objects = steps.Objects[1:] {
		text := runReference.ReplaceAllStringFunc(string(steps.Objects[0]), func(reference string) string {
			value := c.valueOf(reference)
			if value == "" {
				lacking = reference + " has no value; " + c.unfinished()
			}
			return value
		})
		if lacking != "" {
			return lacking
		}
		c.put(text)
	}
	for name, text := range steps.Await {
		if condition := conditionOf(c.run(name)); !strings.Contains(condition.Reason+": "+condition.Message, text) {
			return fmt.Sprintf("%s says %s: %s, and not %q", name, condition.Reason, condition.Message, text)
		}
		delete(steps.Await, name)
	}
	if steps.Then != nil {
		return c.reach(steps.Then)
	}
	for key, script := range c.Script {
		if script.Until != beforeUpgrade && !slices.ContainsFunc(c.seen, func(child *seenChild) bool { return child.key == key }) {
			return fmt.Sprintf("%s is not among the children %q; %s", key, c.created(), c.unfinished())
		}
	}
	return ""
}

// put fills in the UIDs of an object's owners.
func (c *upgradeCase) put(text string) {
	object := &unstructured.Unstructured{}
	c.site.must(object.UnmarshalJSON([]byte(text)))
	owners := object.GetOwnerReferences()
	for i, owner := range owners {
		owners[i].UID = c.uids[owner.Kind+"/"+owner.Name]
	}
	object.SetOwnerReferences(owners)
	c.uids[object.GetKind()+"/"+object.GetName()] = c.site.put(c.name, object).GetUID()
}

// run is empty until the CustomRun exists.
func (c *upgradeCase) run(name string) *v1beta1.CustomRun {
	run, err := c.site.Tekton.TektonV1beta1().CustomRuns(c.name).Get(c.site.t.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &v1beta1.CustomRun{}
	}
	c.site.must(err)
	return run
}

func (c *upgradeCase) unfinished() string {
	for _, name := range slices.Sorted(maps.Keys(c.Runs)) {
		if run := c.run(name); !run.IsDone() {
			return fmt.Sprintf("%s is at %s", name, harness.StateOf(&run.Status))
		}
	}
	for name, want := range c.ManagedJobs {
		job, err := c.site.Dynamic.Resource(jobsmanager.SchemeGroupVersion.WithResource("managedjobs")).Namespace(c.name).Get(c.site.t.Context(), name, metav1.GetOptions{})
		if c.site.must(err); job.Object["status"] != want {
			return fmt.Sprintf("ManagedJob %s is %v, and not %s", name, job.Object["status"], want)
		}
	}
	return ""
}

func (c *upgradeCase) created() (keys []string) {
	for _, child := range c.seen {
		keys = append(keys, child.key)
	}
	return keys
}

func (c *upgradeCase) check(t *testing.T) {
	t.Helper()
	for name, want := range c.Runs {
		run := c.run(name)
		got := runEnding{Reason: conditionOf(run).Reason, Results: harness.Results(run)}
		maps.DeleteFunc(got.Results, func(result, _ string) bool { _, wanted := want.Results[result]; return !wanted })
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s ended with %q (-want +got):\n%s", name, conditionOf(run).Message, diff)
		}
	}
	c.tend(afterUpgrade) // sees a child that came with the last write
	created := c.created()
	for _, child := range c.seen {
		if c.OneAtATime && child.overlapped {
			t.Errorf("%s ran beside another child", child.key)
		}
	}
	if !c.OneAtATime {
		slices.Sort(created)
		slices.Sort(c.Children)
	}
	if diff := cmp.Diff(c.Children, created, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("the children differ (-want +got):\n%s", diff)
	}
}

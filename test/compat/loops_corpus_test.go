package compat

import (
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"weft.dev/weft/internal/cli"
	"weft.dev/weft/test/harness"
)

const loopsFolder = "loops"

var loopsCannotRun = map[string]string{
	"custom_task_long_name": "it reads a Google Cloud Storage bucket with gsutil",
	"finally_context_var":   "its finally task is a third party's kind, Exception, and a step copies a file that nothing writes",
}

// loopsSetUps give a file what it takes for granted, before it starts.
var loopsSetUps = map[string]func(*loopsFile){
	"any_sequencer":           (*loopsFile).letPodsWatchRuns,
	"any_sequencer_looped":    (*loopsFile).letPodsWatchRuns,
	"big_data_passing":        (*loopsFile).provideBucket,
	"loop-example-workspaces": (*loopsFile).applyCoreObjects,
}

// loopsDefinitions are the files that hold the definitions of a file that has none of its own.
var loopsDefinitions = map[string][]string{
	"compiled/recur_cond.yaml":            {"recur_cond_pipelineloop_cr1.yaml"},
	"compiled/recur_nested_separate.yaml": {"recur_nested_pipelineloop_cr1.yaml", "recur_nested_pipelineloop_cr2.yaml"},
}

// loopsRefusedFields are fields that Tekton refuses. Each file must be refused as it is, and run without the field.
var loopsRefusedFields = map[string]struct {
	name   string
	remove func(run *unstructured.Unstructured)
}{
	"examples/break-task-example.yaml": {"timeout", func(run *unstructured.Unstructured) {
		unstructured.RemoveNestedField(run.Object, "spec", "timeout")
	}},
	"compiled/loop_with_step_noninlined.yaml": {"metadata", func(run *unstructured.Unstructured) {
		tasks, _, _ := unstructured.NestedFieldNoCopy(run.Object, "spec", "pipelineSpec", "tasks")
		unstructured.RemoveNestedField(tasks.([]any)[0].(map[string]any), "taskRef", "metadata")
	}},
}

var standAloneLoop = regexp.MustCompile(`_pipelineloop_cr\d+\.yaml$`)

func TestLoopsCorpus(t *testing.T) { eachCorpusFile(t, loopsFolder, checkLoopsFile) }

// TestLoopsSample is the part of TestLoopsCorpus that is quick enough for every change.
func TestLoopsSample(t *testing.T) {
	if os.Getenv(corpusVariable) == "" {
		t.Skipf("%s is not set; set it to a folder that holds kfp-tekton's files in %s/", corpusVariable, loopsFolder)
	}
	t.Parallel()
	for _, name := range []string{
		"compiled/custom_task_recur_with_cond.yaml",
		"compiled/last_idx_noninlined.yaml",
		"compiled/loop_with_numeric.yaml",
		"compiled/tekton_loop_dsl.yaml",
		"compiled/withparam_output_dict_noninlined.yaml",
		"examples/loop-example-basic-retry.yaml",
		"examples/pipelinespec-with-run-condition.yaml",
		"examples/simple-exithandler.yaml",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			file := &corpusFile{Name: name, Path: filepath.Join(os.Getenv(corpusVariable), loopsFolder, name), t: t}
			text, err := os.ReadFile(file.Path)
			if err != nil {
				t.Fatal(err)
			}
			file.Text = string(text)
			checkLoopsFile(t, file)
		})
	}
}

// loopsFile is a file of the corpus, in a namespace of its own.
type loopsFile struct {
	*corpusFile
	ns *harness.Namespace
}

func checkLoopsFile(t *testing.T, file *corpusFile) {
	t.Helper()
	name := strings.TrimSuffix(strings.TrimSuffix(path.Base(file.Name), ".yaml"), "_noninlined")
	if reason, listed := loopsCannotRun[name]; listed {
		file.CannotRun(reason)
	}
	f := &loopsFile{file, harness.Cluster(t).NewNamespace(t)}
	if standAloneLoop.MatchString(file.Name) {
		f.ns.Apply(file.Text)
		file.OnlyApplied = true
		return
	}
	model := map[string]map[string]func(*tracedRun){"compiled": compiledModels, "examples": exampleModels}[path.Dir(file.Name)][name]
	if model == nil {
		t.Fatal("the file has neither a model nor a reason why it cannot run")
	}
	f.ns.Timeout = 20 * time.Minute
	if setUp := loopsSetUps[name]; setUp != nil {
		setUp(f)
	}
	f.start()
	f.awaitEnd()
	checkTrace(t, f.ns, model)
}

func (f *loopsFile) start() {
	files := []string{f.Path}
	for _, name := range loopsDefinitions[f.Name] {
		files = append(files, filepath.Join(filepath.Dir(f.Path), name))
	}
	output, started := f.tryStart("", files...)
	if field, refused := loopsRefusedFields[f.Name]; refused {
		if started || !strings.Contains(output, "unknown field") || !strings.Contains(output, field.name) {
			f.t.Fatalf("want a refusal of the field %s, got: %s", field.name, output)
		}
		run := f.objects()[0]
		field.remove(run)
		text, err := json.Marshal(run)
		f.ns.Check(err)
		output, started = f.tryStart(string(text), "-")
	}
	if !started {
		f.t.Fatalf("tkn weft start: %s", output)
	}
}

// tryStart tries again while a webhook is restarting.
func (f *loopsFile) tryStart(input string, files ...string) (output string, started bool) {
	args := []string{"start", "--kubeconfig", os.Getenv(harness.KubeconfigVariable), "-n", f.ns.Name}
	for _, file := range files {
		args = append(args, "-f", file)
	}
	f.ns.Eventually("the webhooks to answer", func() (bool, error) {
		var printed strings.Builder
		started = cli.Main(f.t.Context(), args, strings.NewReader(input), &printed, &printed) == 0
		output = printed.String()
		return started || !strings.Contains(output, "failed calling webhook"), nil
	})
	return output, started
}

func (f *loopsFile) objects() harness.Objects {
	objects, err := harness.Parse(f.Text)
	f.ns.Check(err)
	return objects
}

// awaitEnd reads only the run that was started, since listing a deep recursion again and again would slow it.
func (f *loopsFile) awaitEnd() {
	runs := listLoopRuns(f.t, f.ns)
	top := runs[slices.IndexFunc(runs, func(run harness.Child) bool { return len(run.OwnerReferences) == 0 })]
	switch {
	case top.CustomRun != nil:
		f.ns.FinishedCustomRun(top.Name)
	case thirdPartyKind.MatchString(f.Text):
		f.answerThirdPartyTasks(top.Name)
	default:
		f.ns.FinishedPipelineRun(top.Name)
	}
}

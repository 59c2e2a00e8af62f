package compat

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/cli"
	"weft.dev/weft/test/harness"
)

const kfpCorpusFolder = "kfp-ir"

func TestKFPCorpus(t *testing.T) {
	if os.Getenv(corpusVariable) != "" {
		expectKFPFilesExist(t)
		letKFPManageClaims(t)
	}
	eachCorpusFile(t, kfpCorpusFolder, checkKFPFile)
}

// TestKFPSample is the part of TestKFPCorpus that is quick enough for every change. Its first three need no SDK.
func TestKFPSample(t *testing.T) {
	t.Parallel()
	for _, name := range []string{
		"valid/sequential_v1.yaml",
		"valid/critical/two_step_pipeline_containerized.yaml",
		"valid/essential/placeholder_with_if_placeholder_none_input_value.yaml",
		"valid/conditional_producer_and_consumers.yaml",
		"valid/failing/pipeline_with_exit_handler.yaml",
		"valid/local_execution/local_execution_pipeline_with_oneof.yaml",
		"valid/local_execution/local_execution_pipeline_with_retry.yaml",
		"valid/local_execution/pipeline_with_collected_artifacts.yaml",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			file := &corpusFile{Name: name, Path: kfpCorpusPath(t, name), t: t}
			text, err := os.ReadFile(file.Path)
			if err != nil {
				t.Fatal(err)
			}
			file.Text = string(text)
			checkKFPFile(t, file)
		})
	}
}

func kfpCorpusPath(tb testing.TB, name string) string {
	tb.Helper()
	if os.Getenv(corpusVariable) == "" {
		tb.Skipf("%s is not set; set it to a folder that holds Kubeflow Pipelines' files in %s/", corpusVariable, kfpCorpusFolder)
	}
	return filepath.Join(os.Getenv(corpusVariable), kfpCorpusFolder, name)
}

// expectKFPFilesExist keeps a slip in a table's key from passing for a file with nothing to check.
func expectKFPFilesExist(t *testing.T) {
	t.Helper()
	names := slices.Collect(maps.Keys(kfpCases))
	for _, listed := range kfpOnlyCompiled {
		names = append(names, listed...)
	}
	for _, name := range names {
		if _, err := os.Stat(kfpCorpusPath(t, "valid/"+name+".yaml")); err != nil {
			t.Error(err)
		}
	}
}

func runTkn(tb testing.TB, input string, args ...string) (output string, succeeded bool) {
	tb.Helper()
	var printed strings.Builder
	code := cli.Main(tb.Context(), args, strings.NewReader(input), &printed, &printed)
	return printed.String(), code == 0
}

func checkKFPFile(t *testing.T, file *corpusFile) {
	t.Helper()
	folder, name, _ := strings.Cut(strings.TrimSuffix(file.Name, path.Ext(file.Name)), "/")
	if folder == "invalid" {
		expectKFPRefusal(t, file, kfpRefusals[name])
		return
	}
	for _, command := range []string{"validate", "plan"} {
		if output, ok := runTkn(t, "", command, "-f", file.Path); !ok {
			t.Fatalf("tkn weft %s: %s", command, output)
		}
	}
	if folder != "valid" {
		file.CannotRun("it compiles, which is all that " + folder + "/ is for")
	}
	for need, names := range kfpOnlyCompiled {
		if slices.Contains(names, name) {
			file.CannotRun("it compiles, but " + need)
		}
	}
	f := &kfpFile{corpusFile: file, kfpCase: kfpCases[name]}
	text, outputs := f.offlineText()
	if f.imports != "" {
		text = strings.ReplaceAll(text, f.imports, kfpImported)
	}
	f.ns = harness.Cluster(t).NewNamespace(t)
	f.ns.Timeout = 20 * time.Minute
	if f.setUp != nil {
		f.setUp(f)
	}
	f.start(text)
	f.expectEnd(outputs)
}

func expectKFPRefusal(t *testing.T, file *corpusFile, cause string) {
	t.Helper()
	if cause == "" {
		t.Fatal("the test does not know why the file is invalid")
	}
	for _, command := range []string{"validate", "plan", "start --dry-run"} {
		output, ok := runTkn(t, "", append(strings.Fields(command), "-f", file.Path)...)
		if ok || !strings.Contains(output, file.Path+cause) {
			t.Errorf("tkn weft %s: want a refusal with %q, got: %s", command, cause, output)
		}
	}
}

// kfpFile is a file of the corpus, in a namespace of its own.
type kfpFile struct {
	*corpusFile
	kfpCase
	ns  *harness.Namespace
	run string
}

// offlineText gives the file with only its containers changed, and the names of the pipeline's outputs.
func (f *kfpFile) offlineText() (text string, outputs []string) {
	var written strings.Builder
	decoder, encoder := yaml.NewDecoder(strings.NewReader(f.Text)), yaml.NewEncoder(&written)
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return written.String(), outputs
		}
		var parts struct {
			Root struct {
				Outputs map[string]map[string]yaml.Node `yaml:"outputDefinitions"`
			}
		}
		if err == nil {
			err = errors.Join(document.Decode(&parts), f.changeContainers(&document), encoder.Encode(&document))
		}
		if err != nil {
			f.t.Fatal(err)
		}
		for _, declared := range parts.Root.Outputs {
			outputs = slices.AppendSeq(outputs, maps.Keys(declared))
		}
	}
}

func (f *kfpFile) changeContainers(node *yaml.Node) (err error) {
	for i, child := range node.Content {
		if node.Kind != yaml.MappingNode || i%2 == 0 || node.Content[i-1].Value != "container" {
			err = errors.Join(err, f.changeContainers(child))
			continue
		}
		var container map[string]any
		if err := child.Decode(&container); err != nil {
			return err
		}
		if image, _ := container["image"].(string); !strings.HasPrefix(image, "argostub/") {
			f.makeOffline(container)
		}
		// By way of JSON, since the YAML library miswrites a text that starts with a line break.
		var changed yaml.Node
		text, err := json.Marshal(container)
		if err = errors.Join(err, yaml.Unmarshal(text, &changed)); err != nil {
			return err
		}
		node.Content[i] = changed.Content[0]
	}
	return err
}

func (f *kfpFile) inCluster(args ...string) []string {
	return append(args, "--kubeconfig", os.Getenv(harness.KubeconfigVariable), "-n", f.ns.Name)
}

// start tries again while a webhook is restarting.
func (f *kfpFile) start(text string) {
	args := append(f.inCluster("start", "-f", "-", "-o", "name"), f.flags...)
	for _, param := range f.params {
		args = append(args, "-p", param)
	}
	f.ns.Eventually("the webhooks to answer", func() (bool, error) {
		output, started := runTkn(f.t, text, args...)
		if f.run = strings.TrimSpace(output); !started && !strings.Contains(output, "failed calling webhook") {
			return false, errors.New(output)
		}
		return started, nil
	})
}

func (f *kfpFile) expectEnd(outputs []string) {
	state := harness.StateOf(&f.ns.FinishedCustomRun(f.run).Status)
	tasks := f.ns.Children(f.run)
	var failed []string
	for _, task := range tasks.Paths() {
		if !tasks[task][len(tasks[task])-1].State.Succeeded() {
			failed = append(failed, task)
		}
	}
	if state.Failed() != (f.fails != "") || strings.Join(failed, " ") != f.fails || len(tasks) == 0 {
		for _, task := range failed[:min(len(failed), 2)] {
			f.t.Logf("%s printed:\n%s", task, f.printed(tasks[task]))
		}
		f.t.Fatalf("the run ended as %s, and of its %d tasks %q failed; want [%s]", state, len(tasks), failed, f.fails)
	}
	f.t.Logf("%d tasks ran", len(tasks))
	for task, want := range f.prints {
		if got := f.printed(tasks[task]); len(tasks[task]) == 0 || !strings.Contains(got, want) {
			f.t.Errorf("want %s, among %q, to print %q, got:\n%s", task, tasks.Paths(), want, got)
		}
	}
	if strings.Contains(f.Text, "argostub/") {
		if printed, ok := runTkn(f.t, "", f.inCluster("logs", f.run)...); !ok || strings.Contains(printed, "is gone") {
			f.t.Errorf("want tkn weft logs to pass over the tasks that have no pod, got:\n%s", printed)
		}
	}
	if state.Succeeded() {
		f.expectResults(outputs)
	}
}

func (f *kfpFile) expectResults(outputs []string) {
	printed, ok := runTkn(f.t, "", f.inCluster("results", f.run, "-o", "json")...)
	var results map[string]string
	if err := json.Unmarshal([]byte(printed), &results); !ok || err != nil {
		f.t.Fatalf("tkn weft results: %v: %s", err, printed)
	}
	if got := slices.Sorted(maps.Keys(results)); !slices.Equal(got, slices.Sorted(slices.Values(outputs))) {
		f.t.Errorf("the results are %q, want %q", got, outputs)
	}
	for name, want := range f.results {
		if results[name] != want {
			f.t.Errorf("result %s is %q, want %q", name, results[name], want)
		}
	}
}

// printed gives the log of the user's container in a task's last attempt, without the SDK's own lines.
func (f *kfpFile) printed(attempts []harness.Child) string {
	if len(attempts) == 0 {
		return ""
	}
	pod := attempts[len(attempts)-1].TaskRun.Status.PodName
	log, err := f.ns.Kube.CoreV1().Pods(f.ns.Name).GetLogs(pod, &corev1.PodLogOptions{Container: "step-main"}).DoRaw(f.t.Context())
	if err != nil {
		return "no log: " + err.Error()
	}
	// Those repeat the task's inputs.
	lines := slices.DeleteFunc(strings.Split(string(log), "\n"), func(line string) bool {
		return strings.HasPrefix(line, "[KFP Executor") || strings.HasPrefix(line, " ") && strings.Contains(line, `": `)
	})
	return strings.Join(lines, "\n")
}

// BenchmarkKFPLarge times the commands on the largest file, from reading its YAML to printing.
func BenchmarkKFPLarge(b *testing.B) {
	file := kfpCorpusPath(b, "large/automl_tabular_pipeline.yaml")
	for _, command := range []string{"validate", "plan"} {
		b.Run(command, func(b *testing.B) {
			for b.Loop() {
				if output, ok := runTkn(b, "", command, "-f", file); !ok {
					b.Fatal(output)
				}
			}
		})
	}
}

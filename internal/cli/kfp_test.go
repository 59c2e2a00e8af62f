package cli

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"weft.dev/weft/internal/cli/offline"
	"weft.dev/weft/internal/kind/kfp"
)

const (
	sdkPipeline = "testdata/kfp/pipeline.yaml"
	sdkJob      = "testdata/kfp/job.json"
)

func edited(t *testing.T, file, old, replacement string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	check(t, err)
	if !strings.Contains(string(text), old) {
		t.Fatalf("%s has no %q", file, old)
	}
	return strings.Replace(string(text), old, replacement, 1)
}

func (term *terminal) drafted(args ...string) (run v1beta1.CustomRun, params map[string]string) {
	term.t.Helper()
	out, errOut, code := term.run(append([]string{"start", "--dry-run", "-o", "json"}, args...)...)
	if code != 0 || errOut != "" {
		term.t.Fatalf("exit code %d: %s", code, errOut)
	}
	check(term.t, json.Unmarshal([]byte(out), &run))
	params = map[string]string{}
	for _, param := range run.Spec.Params {
		params[param.Name] = param.Value.StringVal
	}
	return run, params
}

func TestStartEmbedsTheSDKsFile(t *testing.T) {
	for name, c := range map[string]struct {
		args       []string
		name, root string
		params     map[string]string
		holds      []string
	}{
		"two documents, read as the SDK reads them": {
			args: []string{"-f", sdkPipeline, "-p", "xs=[1, 2]", "-p", "y=a,b", "-w", "name=artifacts,claimName=data"},
			name: "plot-points-run-", params: map[string]string{"xs": "[1, 2]", "y": "a,b"},
			holds: []string{`"y":{"defaultValue":"1e-5"`, `"scale":{"defaultValue":0.00001`, `,"09"]`, `"platformSpec":{"platforms":`},
		},
		"a job": {
			args: []string{"-f", sdkJob},
			name: "train-model-run-", params: map[string]string{"epochs": "3", "layers": `[64,"relu"]`},
			holds: []string{`"pipelineRoot":"gs://models/runs"`, `"defaultValue":0.00001`},
		},
		"flags replace a job's values": {
			args: []string{"-f", sdkJob, "-p", "epochs=5", "--pipeline-root", "/kfp-artifacts"},
			name: "train-model-run-", root: "/kfp-artifacts", params: map[string]string{"epochs": "5", "layers": `[64,"relu"]`},
			holds: []string{`"pipelineRoot":"/kfp-artifacts"`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			run, params := newTerminal(t, &stage{}).drafted(c.args...)
			if run.GenerateName != c.name || run.Spec.CustomSpec.Kind != kfp.Kind || run.Annotations[kfp.AnnotationRoot] != c.root {
				t.Errorf("got a run of a %s with %+v", run.Spec.CustomSpec.Kind, run.ObjectMeta)
			}
			if diff := cmp.Diff(c.params, params); diff != "" {
				t.Error(diff)
			}
			spec, err := json.Marshal(run.Spec.CustomSpec.Spec)
			check(t, err)
			for _, want := range c.holds {
				if !strings.Contains(string(spec), want) {
					t.Errorf("want %s in %s", want, spec)
				}
			}
		})
	}
}

func TestStartFindsAStoredKFPPipeline(t *testing.T) {
	documents, err := offline.Read([]string{sdkPipeline}, nil)
	check(t, err)
	term := newTerminal(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/namespaces/team/kfppipelines/plot-points") {
			refuse(w, apierrors.NewNotFound(schema.GroupResource{}, ""))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		if err := json.NewEncoder(w).Encode(documents[0].Object); err != nil {
			t.Error(err)
		}
	}))
	run, _ := term.drafted("plot-points", "-p", "xs=[]", "--pipeline-root", "s3://plots")
	if ref := run.Spec.CustomRef; ref.Kind != kfp.Kind || ref.Name != "plot-points" || run.Annotations[kfp.AnnotationRoot] != "s3://plots" {
		t.Errorf("got a run of %+v with %v", ref, run.Annotations)
	}
	term.expectError(`input "xs" has no value`, "start", "plot-points")
	term.expectError(`there is no Graph "plot-points"`, "start", "plot-points", "--kind", "Graph")
	term.expectError(`there is no Graph or KFPPipeline "other"`, "start", "other")
}

func TestStartRefusesAKFPRunThatWouldFail(t *testing.T) {
	for name, c := range map[string]struct{ args, want string }{
		"a missing input":      {sdkPipeline, `input "xs" has no value`},
		"an unknown input":     {sdkJob + " -p epoch=1", `param "epoch" is not an input of the pipeline; did you mean "epochs"?`},
		"a list that is bare":  {sdkPipeline + " -p xs=1,2", `input "xs": "1,2" is not a LIST`},
		"an unknown workspace": {sdkJob + " -w name=artifact,claimName=data", `a KFP pipeline has no workspace "artifact"`},
		"an unknown root":      {sdkJob + " --pipeline-root /data", `--pipeline-root: "/data" is not supported`},
		"a root for a Graph":   {"testdata/graph.yaml --pipeline-root s3://plots", "--pipeline-root is only for a KFP pipeline"},
	} {
		t.Run(name, func(t *testing.T) {
			newTerminal(t, &stage{}).expectError(c.want, strings.Fields("start -f "+c.args)...)
		})
	}
}

func TestFaultsPointIntoTheSDKsFile(t *testing.T) {
	for name, c := range map[string]struct{ file, old, replacement, want string }{
		"in the pipeline":   {sdkPipeline, "name: comp-plot", "name: comp-plt", "stdin:17: KFPPipeline plot-points, components.comp-for-loop-1.dag.tasks.plot.componentRef.name: "},
		"in the platform":   {sdkPipeline, "volumeName: scratch", "volumeName: Scratch", "stdin:79: KFPPipeline plot-points, platforms.kubernetes.deploymentSpec.executors.exec-plot.emptyDirMounts[0].volumeName: "},
		"in the config":     {sdkPipeline, "  kubernetes:\n", "  kubernetes:\n    pipelineConfig:\n      activeDeadlineSeconds: -1\n", "stdin:75: KFPPipeline plot-points, platforms.kubernetes.pipelineConfig.activeDeadlineSeconds: "},
		"the default root":  {sdkPipeline, "pipelineInfo:", "defaultPipelineRoot: runs\npipelineInfo:", "stdin:39: KFPPipeline plot-points, defaultPipelineRoot: "},
		"an old schema":     {sdkPipeline, "2.1.0", "2.0.0", "stdin:69: KFPPipeline plot-points, schemaVersion: "},
		"a second platform": {sdkPipeline, "---\n", "---\nplatforms: {}\n---\n", "stdin:74: this platform spec follows no pipeline"},
		"a job's pipeline":  {sdkJob, `"name": "comp-train"`, `"name": "comp"`, "stdin:7: KFPPipeline train-model, pipelineSpec.root.dag.tasks.train.componentRef.name: "},
		"a job's root":      {sdkJob, "gs://", "ftp://", "stdin:17: KFPPipeline train-model, runtimeConfig.gcsOutputDirectory: "},
	} {
		t.Run(name, func(t *testing.T) {
			for _, command := range []string{"validate", "plan", "start"} {
				term := newTerminal(t, &stage{})
				term.in = edited(t, c.file, c.old, c.replacement)
				if out, errOut, code := term.run(command, "-f", "-"); code != 1 || !strings.Contains(out+errOut, c.want) {
					t.Errorf("%s gave exit code %d and %s; want %s", command, code, out+errOut, c.want)
				}
			}
		})
	}
}

func TestAJobsValueIsJudgedUnlessAFlagReplacesIt(t *testing.T) {
	term := newTerminal(t, &stage{})
	term.in = edited(t, sdkJob, "3.0", `"three"`)
	const want = "stdin:19: KFPPipeline train-model, runtimeConfig.parameterValues.epochs: "
	if out, _, code := term.run("validate", "-f", "-"); code != 1 || !strings.HasPrefix(out, want) {
		t.Errorf("got exit code %d and %s; want %s", code, out, want)
	}
	term.expectError(`input "epochs": "three" is not a NUMBER_INTEGER`, "start", "-f", "-")
	term.drafted("-f", "-", "-p", "epochs=3")
}

func TestPlanTakesTheSDKsFile(t *testing.T) {
	newTerminal(t, &stage{}).expectGolden("plan-kfp",
		"plan -f "+sdkPipeline,
		"plan -f "+sdkPipeline+" -p xs=[1,2]",
		"plan -f "+sdkPipeline+" -p x=1",
		"plan train-model -f testdata/kfp",
		"validate -f testdata/kfp",
	)
}

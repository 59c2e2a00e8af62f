package executor_test

import (
	"cmp"
	"encoding/json"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/executor"
	"weft.dev/weft/internal/kind/kfp/ir"
)

// task is a job in YAML. Without an executor, it runs `work` in busybox.
type task struct {
	component, executor, pod, config, caching string
	parameters, artifacts                     string
	// run is the CustomRun's spec, and dag the inputs of the enclosing DAG.
	run, dag, podTemplate string
	root, uid             string
	adjust                func(*executor.Job)
}

const (
	makesModel     = `outputDefinitions: {artifacts: {model: {artifactType: {schemaTitle: system.Model}}}}`
	returnsNumber  = `outputDefinitions: {parameters: {Output: {parameterType: NUMBER_INTEGER}}}`
	returnsText    = `outputDefinitions: {parameters: {Output: {parameterType: STRING}}}`
	boundArtifacts = `workspaces: [{name: artifacts, subPath: kfp, persistentVolumeClaim: {claimName: shared}}]`
)

func read[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal(compiletest.JSON(t, text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func (k task) job(t *testing.T) executor.Job {
	t.Helper()
	source := read[compile.Source](t, `{name: run, namespace: team, uid: `+cmp.Or(k.uid, "uid-1")+`, spec: {`+k.run+`}, podTemplate: `+k.podTemplate+`}`)
	source.Compiler, source.Settings = compile.Version, config.Defaults()
	source.Settings.LauncherImage, source.Settings.TransferImage = "launcher", "transfer"
	dag := read[map[string]plan.Value](t, k.dag)
	job := executor.Job{
		Run: executor.Run{
			Source: &source, Pipeline: "training", JobName: "run", JobUID: string(source.UID), Created: compiletest.Start,
			Root: k.root, Config: read[ir.PipelineConfig](t, k.config),
		},
		Name: "train", ComponentName: "comp-train", Component: new(read[ir.Component](t, k.component)),
		Executor: read[ir.Executor](t, cmp.Or(k.executor, `container: {image: busybox, command: [work]}`)),
		Pod:      read[*ir.Pod](t, k.pod), Caching: read[ir.Caching](t, k.caching),
		Inputs: executor.Inputs{Parameters: read[map[string]plan.Value](t, k.parameters), Artifacts: read[map[string]plan.Value](t, k.artifacts)},
		Resolve: func(input ir.ParameterInput) (plan.Value, bool, error) {
			if input.Runtime != nil {
				return *input.Runtime.Constant, true, nil
			}
			value, present := dag[input.DAGInput]
			return value, present, nil
		},
	}
	if k.adjust != nil {
		k.adjust(&job)
	}
	return job
}

// compiled is a body with its look-ups answered: every image starts with /entry, and only the claim "shared" exists.
type compiled struct {
	plan.Reusable
	child     plan.Child
	outcome   plan.Outcome
	questions []plan.Request
}

func (k task) compile(t *testing.T) (c compiled) {
	t.Helper()
	for body := executor.Body(k.job(t)); ; {
		switch b := body.(type) {
		case plan.Lookup:
			var answers [][]byte
			for _, request := range b.Requests {
				answer := map[string]string{compile.ImageLookup.Kind: `{"spec":{"entrypoint":["/entry"]}}`, compile.ClaimLookup.Kind: `{}`}[request.Kind]
				if request.Name == "shared" {
					answer = `{"uid":"shared-uid"}`
				}
				answers = append(answers, []byte(answer))
			}
			c.questions, body = append(c.questions, b.Requests...), b.Then(answers)
		case plan.Reusable:
			c.Reusable, body = b, b.Then
		case plan.Child:
			c.child = b
			return c
		case plan.Outcome:
			c.outcome = b
			return c
		default:
			t.Fatalf("the body is a %T", body)
		}
	}
}

func (c compiled) Fingerprint() (plan.Fingerprint, error) { return compiletest.Fingerprint(c.Reusable) }

// taskRun builds the child, and has Tekton validate it.
func (c compiled) taskRun(t *testing.T) *tektonv1.TaskRun {
	t.Helper()
	if c.child.Build == nil {
		t.Fatalf("there is no child, but %+v", c.outcome)
	}
	object, err := c.child.Build(plan.Attempt{Name: "run-train", Path: "train"})
	if err != nil {
		t.Fatal(err)
	}
	run := object.(*tektonv1.TaskRun)
	if problems := compile.TektonProblems(run.Validate(t.Context())); len(problems) > 0 {
		t.Fatalf("Tekton refuses the TaskRun: %s", problems)
	}
	return run
}

func instructionOf(t *testing.T, run *tektonv1.TaskRun) protocol.Instruction {
	t.Helper()
	in, err := protocol.Decode(run.Spec.TaskSpec.Steps[0].Command[4:])
	if err != nil {
		t.Fatal(err)
	}
	return in
}

func step(t *testing.T, run *tektonv1.TaskRun, name string) tektonv1.Step {
	t.Helper()
	for _, step := range run.Spec.TaskSpec.Steps {
		if step.Name == name {
			return step
		}
	}
	t.Fatalf("there is no step %q", name)
	return tektonv1.Step{}
}

func expect[T any](t *testing.T, got T, wantYAML string) {
	t.Helper()
	var want T
	if err := yaml.UnmarshalStrict([]byte(wantYAML), &want); err != nil {
		t.Fatal(err)
	}
	if diff := gocmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func expectText(t *testing.T, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) {
		t.Errorf("got %q; want it to hold %q", got, part)
	}
}

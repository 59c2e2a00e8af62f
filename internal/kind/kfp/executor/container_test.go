package executor_test

import (
	"testing"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/executor"
	"weft.dev/weft/internal/kind/kfp/ir"
)

func TestAContainerIsOneTaskRun(t *testing.T) {
	run := task{
		component:  `{inputDefinitions: {parameters: {text: {parameterType: STRING}}}, ` + returnsNumber + `}`,
		executor:   `container: {image: "python:{{$.inputs.parameters['tag']}}", command: [sh, -c], args: ["echo $(params.x) $$"], env: [{name: A, value: $(HOME)}]}`,
		parameters: `{text: $(context.taskRun.name), tag: "3.11"}`,
		run:        `serviceAccountName: runner`,
	}.compile(t).taskRun(t)

	expect(t, instructionOf(t, run), `
command: [sh, -c, "echo $(params.x) $$"]
env: [{name: A, value: $(HOME)}]
inputs: {parameters: {text: $(context.taskRun.name), tag: "3.11"}, types: {text: STRING}}
outputs: {parameters: {Output: NUMBER_INTEGER}}
context: {jobName: run, jobResourceName: run, jobUUID: uid-1, created: "2030-01-01T00:00:00Z", taskName: train, root: /kfp-artifacts}
directory: /kfp-artifacts/run/train
inlineLimit: 1500`)
	install := &run.Spec.TaskSpec.Steps[0]
	install.Command = install.Command[:4]
	expect(t, run.Spec, `
serviceAccountName: runner
timeout: 0s
taskSpec:
  results: [{name: outputs, type: string}]
  steps:
  - name: install
    image: launcher
    securityContext: {`+confined+`}
    command: [/ko-app/launcher, install, /weft-launcher, $(context.taskRun.uid)]
    volumeMounts: [{name: weft-launcher, mountPath: /weft-launcher}]
  - name: main
    image: python:3.11
    securityContext: {`+confined+`}
    command: [/weft-launcher/launcher, run, /weft-launcher, $(results.outputs.path)]
    env:
    - {name: KFP_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
    - {name: KFP_POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
    volumeMounts: [{name: weft-launcher, mountPath: /weft-launcher}, {name: weft-kfp-artifacts, mountPath: /kfp-artifacts}]
  volumes: [{name: weft-kfp-artifacts, emptyDir: {}}, {name: weft-launcher, emptyDir: {}}]`)
}

func TestArgsFollowTheImagesEntrypoint(t *testing.T) {
	c := task{executor: `container: {image: tool, args: [go]}`, pod: `imagePullSecret: [{secretName: pull}]`, run: `serviceAccountName: runner`}.compile(t)
	expect(t, c.questions, `[{kind: image, name: tool serviceAccount=runner secret=pull}]`)
	expect(t, instructionOf(t, c.taskRun(t)).Command, `[/entry, go]`)
	expect(t, instructionOf(t, c.taskRun(t)).EntrypointWords, `1`)
}

func TestABareImageNeedsNoLauncher(t *testing.T) {
	steps := task{executor: `container: {image: tool, env: [{name: A, value: $(params.x)}]}`}.compile(t).taskRun(t).Spec.TaskSpec.Steps
	steps[0].Env = steps[0].Env[:2]
	expect(t, steps, `[{name: main, image: tool, securityContext: {`+confined+`}, env: [{name: WEFT_DOLLAR, value: $}, {name: A, value: $(WEFT_DOLLAR)(params.x)}]}]`)
}

func TestTheLauncherLearnsThePodsVariables(t *testing.T) {
	run := task{
		executor: `container: {image: tool, command: [work], args: ["$(KFP_POD_NAME) $(URL)", $(REGION), $(HOME)]}`,
		pod:      `secretAsEnv: [{secretName: db, keyToEnv: [{secretKey: url, envVar: URL}]}]`, podTemplate: `{env: [{name: REGION, value: eu}]}`,
	}.compile(t).taskRun(t)
	expect(t, instructionOf(t, run).PodVariables, `[KFP_POD_NAME, URL, REGION]`)
}

func TestTheKubeletExpandsWhatTheLauncherDoesNotWrap(t *testing.T) {
	run := task{pod: `initContainers: [{name: seed, image: tool, args: [$(A), $$(A), $$$(A), $$(params.x), $1], env: [{name: A, value: a}]}]`}.compile(t).taskRun(t)
	expect(t, step(t, run, "init-seed").Args, `[$(A), $(WEFT_DOLLAR)(A), $(WEFT_DOLLAR)$(A), $(WEFT_DOLLAR)(params.x), $1]`)
}

func TestResources(t *testing.T) {
	for name, c := range map[string]struct{ given, want string }{
		"quantities win over numbers": {
			`{resourceCpuLimit: 500m, cpuLimit: 2, resourceMemoryRequest: 1Gi, memoryRequest: 9}`, `{limits: {cpu: 500m}, requests: {memory: 1Gi}}`,
		},
		"numbers are cores and decimal gigabytes": {`{cpuRequest: 0.25, memoryLimit: 0.268435456}`, `{requests: {cpu: 250m}, limits: {memory: 256Mi}}`},
		"an older accelerator":                    {`{accelerator: {type: nvidia.com/gpu, count: "1"}}`, `limits: {nvidia.com/gpu: 1}`},
		"no accelerators":                         {`{accelerator: {resourceType: nvidia.com/gpu, resourceCount: "0"}}`, `{}`},
		"placeholders": {
			`{resourceCpuLimit: "{{$.inputs.parameters['count']}}", accelerator: {resourceType: "{{$.inputs.parameters['gpu']}}", resourceCount: "{{$.inputs.parameters['count']}}"}}`,
			`limits: {cpu: 2, amd.com/gpu: 2}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			run := task{executor: `container: {image: busybox, command: [work], resources: ` + c.given + `}`, parameters: `{count: 2, gpu: amd.com/gpu}`}.compile(t).taskRun(t)
			expect(t, step(t, run, "main").ComputeResources, c.want)
		})
	}
}

func TestImporter(t *testing.T) {
	c := task{
		executor: `
importer:
  artifactUri: {runtimeParameter: uri}
  typeSchema: {schemaTitle: system.Dataset}
  metadata: {"{{$.inputs.parameters['key']}}": ["rows-{{$.inputs.parameters['rows']}}", 1]}`,
		parameters: `{uri: "s3://data/{{$.pipeline_job_name}}", key: tags, rows: 3}`,
	}.compile(t)
	expect(t, c.outcome, `
state: Succeeded
reason: Succeeded
results:
  artifact: [{name: artifact, uri: "s3://data/{{$.pipeline_job_name}}", type: {schemaTitle: system.Dataset}, metadata: {tags: [rows-3, 1]}}]`)
}

func TestOutputs(t *testing.T) {
	launcher := func(text string) map[string]plan.Value { return map[string]plan.Value{"outputs": plan.Text(text)} }
	for name, c := range map[string]struct {
		component string
		ended     plan.Outcome
		want      string
	}{
		"a parameter": {returnsNumber, plan.Succeed(launcher(`{"base":"/b","parameters":{"Output":3}}`)), `{state: Succeeded, reason: Succeeded, results: {Output: 3}}`},
		"an artifact": {
			makesModel, plan.Succeed(launcher(`{"base":"/b","artifacts":{"model":[{}]}}`)),
			`{state: Succeeded, reason: Succeeded, results: {model: [{name: model, uri: /b/model, type: {schemaTitle: system.Model}, metadata: {}}]}}`,
		},
		"results that no launcher gave": {returnsText, plan.Succeed(map[string]plan.Value{"Output": plan.Text("a")}), `{state: Succeeded, reason: Succeeded, results: {Output: a}}`},
		"a missing output":              {returnsText, plan.Succeed(nil), `{state: Failed, reason: Failed, message: it ended without its output "Output"}`},
		"a step that timed out": {
			returnsText, plan.Fail(plan.ReasonFailed, "step-main exited because the step exceeded the specified timeout limit"),
			`{state: Failed, reason: TimedOut, message: step-main exited because the step exceeded the specified timeout limit}`,
		},
		"the launcher's reason": {
			returnsText, plan.Outcome{State: plan.Failed, Message: "exit 1", ExitCode: 1, Results: launcher(`{"error":"no such file"}`)},
			`{state: Failed, message: no such file, exitCode: 1}`,
		},
	} {
		t.Run(name, func(t *testing.T) { expect(t, executor.Outputs(read[*ir.Component](t, c.component), c.ended), c.want) })
	}
}

func TestExpandMakesOnePass(t *testing.T) {
	job := task{parameters: `{a: "{{$.pipeline_job_name}}"}`}.job(t)
	got, err := job.Expand("{{$.inputs.parameters['a']}} {{$.pipeline_job_name}}/{{$.pipeline_task_name}} {{$.workspace_path}} {{$.other}}", "train", job.Inputs.Parameters)
	if want := "{{$.pipeline_job_name}} run/train /kfp-workspace {{$.other}}"; got != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestEachScopeHasItsOwnTaskUUID(t *testing.T) {
	job, seen := task{}.job(t), map[string]bool{}
	for _, job.Scope = range []string{"loop[0]", "loop[1]", "loop[0]"} {
		id, err := job.Expand("{{$.pipeline_task_uuid}}", "train", nil)
		if err != nil {
			t.Fatal(err)
		}
		seen[id] = true
	}
	if len(seen) != 2 {
		t.Errorf("two scopes gave %v", seen)
	}
}

func TestAnImporterFailsOnAnAbsentInput(t *testing.T) {
	c := task{
		component: `inputDefinitions: {parameters: {day: {parameterType: STRING, isOptional: true}}}`,
		executor:  `importer: {artifactUri: {constant: /data}, metadata: {day: "{{$.inputs.parameters['day']}}"}}`,
	}.compile(t)
	expectText(t, c.outcome.Message, `needs "day", which has no value`)
}

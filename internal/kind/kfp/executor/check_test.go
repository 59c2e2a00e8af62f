package executor_test

import (
	"strings"
	"testing"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/executor"
)

func TestRefusedBeforeTheRun(t *testing.T) {
	for want, k := range map[string]task{
		"resolver: is not supported":             {executor: `resolver: {}`},
		"customJob: is not supported":            {executor: `customJob: {}`},
		"importer.artifactUri: is missing":       {executor: `importer: {}`},
		`input "pod" is a TASK_CONFIG`:           {component: `inputDefinitions: {parameters: {pod: {parameterType: TASK_CONFIG}}}`},
		"both a parameter and an artifact":       {component: `outputDefinitions: {parameters: {a: {parameterType: STRING}}, artifacts: {a: {}}}`},
		"no command or args":                     {component: makesModel, executor: `container: {image: tool}`},
		"container.image":                        {executor: `container: {image: $(params.image)}`},
		`resourceCpuLimit: "1e999" is not`:       {executor: `container: {image: tool, resources: {resourceCpuLimit: "1e999"}}`},
		`secretAsEnv[0]: "A" is not`:             {pod: `secretAsEnv: [{secretName: A}]`},
		`"/kfp-artifacts/" is reserved`:          {pod: `pvcMount: [{constant: a, mountPath: /kfp-artifacts/}]`},
		"another volume is mounted":              {pod: `pvcMount: [{constant: a, mountPath: /a}, {constant: b, mountPath: /a}]`},
		"subPath: holds $(":                      {pod: `pvcMount: [{constant: a, mountPath: /a, subPath: $(context.task.name)}]`},
		"emptyDirMounts[0].volumeName":           {pod: `emptyDirMounts: [{volumeName: weft-launcher, mountPath: /a}]`},
		`the task has no volume "a"`:             {pod: `initContainers: [{name: a, image: a, volumeMounts: [{volumeName: a, mountPath: /a}]}]`},
		`restartPolicy: "Never" is not`:          {pod: `initContainers: [{name: a, image: a, restartPolicy: Never}]`},
		`tolerationJson: json: unknown field`:    {pod: `tolerations: [{tolerationJson: {runtimeValue: {constant: {kee: a}}}}]`},
		"podAffinity[0].weight":                  {pod: `podAffinity: [{topologyKey: a, weight: 101}]`},
		"imagePullPolicy":                        {pod: `imagePullPolicy: Sometimes`},
		`pipelineRoot: "https://example.com" is`: {root: "https://example.com"},
		`pipelineRoot: "s3://" is`:               {root: "s3://"},
		`remove "acl" from its query`:            {root: "s3://bucket?acl=public"},
		"pipelineConfig.workspace: size":         {config: `workspace: {}`},
		"resourceTtlOnSuccess: is negative":      {config: `resourceTtlOnSuccess: -1`},
	} {
		t.Run(want, func(t *testing.T) {
			job := k.job(t)
			problems := append(executor.Check(job.Component, job.Executor, job.Pod), executor.CheckRun(job.Root, job.Config)...)
			if expectText(t, problems.String(), want); len(problems) != 1 {
				t.Errorf("want one problem; got %s", problems)
			}
		})
	}
}

func TestCheckLeavesInputsToTheRun(t *testing.T) {
	job := task{
		executor: `container: {image: "{{$.inputs.parameters['image']}}", resources: {resourceCpuLimit: "{{$.inputs.parameters['cpu']}}"}}`,
		pod:      `{pvcMount: [{componentInputParameter: claim, mountPath: /a}], initContainers: [{name: a, image: a, volumeMounts: [{volumeName: data, mountPath: /a}]}]}`,
	}.job(t)
	if problems := executor.Check(job.Component, job.Executor, job.Pod); len(problems) > 0 {
		t.Error(problems)
	}
}

func TestRefusedForItsInputs(t *testing.T) {
	const anyImage, spilled = `container: {image: "{{$.inputs.parameters['a']}}", command: [work]}`, `{a: {weft.dev/spilled: /kfp-artifacts/a}}`
	for want, k := range map[string]task{
		"more than max-value-bytes": {
			executor: `container: {image: "` + strings.Repeat("{{$.inputs.parameters['a']}}", 1100) + `"}`, parameters: `a: ` + strings.Repeat("a", 1000),
		},
		"a placeholder with no value":                              {executor: anyImage},
		"is not the name of an image":                              {executor: anyImage, parameters: `{a: tool secret=other}`},
		`input "a": the value is in artifact storage`:              {executor: anyImage, parameters: spilled},
		"pvcMount[0]: its value: the value is in artifact storage": {pod: `pvcMount: [{componentInputParameter: a, mountPath: /a}]`, dag: spilled},
		"the pipeline has none":                                    {executor: `container: {image: tool, command: ["{{$.workspace_path}}"]}`},
		"cannot pass files":                                        {component: makesModel, run: `workspaces: [{name: artifacts, emptyDir: {}}]`},
		"it mounts a volume at /s3":                                {root: "s3://bucket", pod: `pvcMount: [{constant: a, mountPath: /s3}]`},
		"artifactUri is empty":                                     {executor: `importer: {artifactUri: {runtimeParameter: uri}}`},
		"argostub/createpvc is turned off":                         {executor: `container: {image: argostub/createpvc}`},
		"argostub/deletepvc is turned off":                         {executor: `container: {image: argostub/deletepvc}`},
	} {
		t.Run(want, func(t *testing.T) {
			outcome := k.compile(t).outcome
			expect(t, outcome.Reason, plan.ReasonInvalid)
			expectText(t, outcome.Message, want)
		})
	}
}

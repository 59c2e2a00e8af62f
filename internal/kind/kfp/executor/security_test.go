package executor_test

import "testing"

const (
	dropped  = `allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}`
	confined = dropped + `, seccompProfile: {type: RuntimeDefault}`
)

func TestEveryContainerIsRestricted(t *testing.T) {
	run := task{component: makesModel, root: "s3://bucket", pod: `{securityContext: {runAsNonRoot: true, runAsUser: "1000"},
  initContainers: [{name: setup, image: i}, {name: proxy, image: i, restartPolicy: Always}]}`}.compile(t).taskRun(t)
	for _, name := range []string{"install", "main", "upload"} {
		expect(t, step(t, run, name).SecurityContext, `{runAsNonRoot: true, runAsUser: 1000, `+confined+`}`)
	}
	expect(t, step(t, run, "init-setup").SecurityContext, `{`+confined+`}`)
	expect(t, run.Spec.TaskSpec.Sidecars[0].SecurityContext, `{`+confined+`}`)
}

func TestAnImageMayStillRunAsRoot(t *testing.T) {
	for _, executor := range []string{"", `container: {image: busybox}`} {
		for _, step := range (task{executor: executor}).compile(t).taskRun(t).Spec.TaskSpec.Steps {
			expect(t, step.SecurityContext, `{`+confined+`}`)
		}
	}
}

func TestThePodsSeccompProfileWins(t *testing.T) {
	run := task{podTemplate: `{securityContext: {seccompProfile: {type: Localhost, localhostProfile: own}}}`}.compile(t).taskRun(t)
	expect(t, step(t, run, "main").SecurityContext, `{`+dropped+`}`)
}

func TestATaskGetsIstioOnlyIfItAsks(t *testing.T) {
	for pod, want := range map[string]string{
		``: "false",
		`podMetadata: {annotations: {sidecar.istio.io/inject: "true"}}`: "true",
		`podMetadata: {labels: {sidecar.istio.io/inject: "true"}}`:      "",
	} {
		if got := (task{pod: pod}).compile(t).taskRun(t).Annotations["sidecar.istio.io/inject"]; got != want {
			t.Errorf("with %q the annotation is %q, want %q", pod, got, want)
		}
	}
}

func TestAnImporterSaysThatItIsNotRoot(t *testing.T) {
	importer := task{executor: `importer: {artifactUri: {constant: "s3://bucket/a"}, downloadToWorkspace: true}`, config: withWorkspace}
	for _, step := range importer.compile(t).taskRun(t).Spec.TaskSpec.Steps {
		expect(t, step.SecurityContext, `{runAsNonRoot: true, `+confined+`}`)
	}
	importer.podTemplate = `{securityContext: {runAsUser: 0}}`
	expect(t, step(t, importer.compile(t).taskRun(t), "main").SecurityContext, `{`+confined+`}`)
}

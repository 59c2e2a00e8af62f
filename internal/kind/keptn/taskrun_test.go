package keptn_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/compiletest"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/keptn"
	"weft.dev/weft/pkg/apis/weft"
)

// play gives the run's only TaskRun.
func play(t *testing.T, world compiletest.World) (*tektonv1.TaskRun, compiletest.Trace) {
	t.Helper()
	trace := compiletest.Play(t, keptn.Compile, world)
	built := slices.Concat(slices.Collect(maps.Values(trace.Children))...)
	if len(built) != 1 {
		t.Fatalf("want one TaskRun from:\n%s", strings.Join(trace.Lines, "\n"))
	}
	return built[0].(*tektonv1.TaskRun), trace
}

func expect[T any](t *testing.T, got T, wantYAML string) {
	t.Helper()
	var want T
	if err := yaml.UnmarshalStrict([]byte(wantYAML), &want); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// inputsOf gives a step's variables, its image, and the code that it mounts.
func inputsOf(run *tektonv1.TaskRun, trace compiletest.Trace) map[string]string {
	task := run.Spec.TaskSpec
	inputs := map[string]string{"image": task.Steps[0].Image}
	for _, variable := range task.Steps[0].Env {
		inputs[variable.Name] = variable.Value
		if from := variable.ValueFrom; from != nil {
			inputs[variable.Name] = from.SecretKeyRef.Name + "/" + from.SecretKeyRef.Key
		}
	}
	for _, volume := range task.Volumes {
		if volume.ConfigMap != nil {
			inputs["code"] = trace.Needs[volume.ConfigMap.Name].(*corev1.ConfigMap).Data["code"]
		}
	}
	return inputs
}

func TestScriptInputs(t *testing.T) {
	const unset = "(unset)"
	type inputs = map[string]string
	for _, test := range []struct {
		name  string
		world compiletest.World
		want  inputs
	}{
		{"nothing but code", compiletest.World{Embedded: `deno: {inline: {code: "$(params.x)"}}`}, inputs{
			"image": "ghcr.io/keptn/deno-runtime:v3.0.1", "code": "$(params.x)", "SCRIPT": "/var/data/function.ts", "CMD_ARGS": "", "DATA": unset, "SECURE_DATA": unset,
			"KEPTN_CONTEXT": `{"appName":"","appVersion":"","objectType":"Workload","taskType":"pre","workloadName":"","workloadVersion":""}`,
		}},
		{
			"the image is a setting",
			compiletest.World{Embedded: `python: {inline: {code: x}}`, Configure: func(s *config.Settings) {
				keptn.Config.Change(s, func(own *keptn.Settings) { own.PythonImage = "mine" })
			}},
			inputs{"image": "mine", "SCRIPT": "/var/data/function.py"},
		},
		{"inline comes before a ConfigMap", compiletest.World{Embedded: `deno: {inline: {code: x}, configMapRef: {name: m}}`}, inputs{"code": "x"}},
		{
			"a ConfigMap comes before a URL",
			compiletest.World{Embedded: `deno: {configMapRef: {name: m}, httpRef: {url: "http://code.test/x.ts"}}`, Library: library{"ConfigMap/m": `code: stored`}},
			inputs{"code": "stored", "SCRIPT": "/var/data/function.ts"},
		},
		{"a URL", compiletest.World{Embedded: `deno: {httpRef: {url: "http://code.test/x.ts"}}`}, inputs{"code": unset, "SCRIPT": "http://code.test/x.ts"}},
		{
			"a grandparent supplies code and runtime, and the nearest setting wins",
			compiletest.World{Spec: byName, Library: library{
				a: `deno: {functionRef: {name: b}, inline: {code: unused}, parameters: {map: {k1: a}}}`,
				b: `deno: {functionRef: {name: c}, parameters: {map: {k1: b, k2: b}}, secureParameters: {secret: b}}`,
				c: `python: {inline: {code: old}, parameters: {map: {k2: c, k3: c}}, secureParameters: {secret: c}, cmdParameters: -u}`,
			}},
			inputs{"image": "ghcr.io/keptn/python-runtime:v1.0.8", "code": "old", "DATA": `{"k1":"a","k2":"b","k3":"c"}`, "SECURE_DATA": "b/SECURE_DATA", "CMD_ARGS": "-u"},
		},
		{
			"a run fills gaps in the parameters, and replaces the secret",
			compiletest.World{
				Embedded: `deno: {inline: {code: x}, parameters: {map: {set: definition, empty: ""}}, secureParameters: {secret: definition}}`,
				Spec:     `params: [{name: set, value: run}, {name: empty, value: run}, {name: parameters, value: {secret: data}}, {name: secret, value: run}]`,
			},
			inputs{"DATA": `{"empty":"run","secret":"data","set":"definition"}`, "SECURE_DATA": "run/SECURE_DATA"},
		},
		{"nothing can expand a dollar", compiletest.World{Embedded: `deno: {inline: {code: x}, parameters: {map: {k: $(SCRIPT)}}}`}, inputs{"DATA": `{"k":"\u0024(SCRIPT)"}`}},
		{
			"the context comes from params, then Keptn's keys, then the pipeline",
			compiletest.World{
				Embedded: `deno: {inline: {code: x}}`,
				Spec:     `params: [{name: appVersion, value: "2"}, {name: metadata, value: '{"commit": "abc"}'}]`,
				Metadata: `labels: {tekton.dev/pipeline: p, tekton.dev/pipelineTask: t, tekton.dev/memberOf: finally, keptn.sh/app: shop, app.kubernetes.io/version: "1"}`,
			},
			inputs{"DATA": unset, "KEPTN_CONTEXT": `{"appName":"shop","appVersion":"2","metadata":{"commit":"abc"},"objectType":"Workload","taskType":"post","workloadName":"t","workloadVersion":"1"}`},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			all := inputsOf(play(t, test.world))
			for name, want := range test.want {
				if got, set := all[name]; got != want && want != unset || set == (want == unset) {
					t.Errorf("%s is %q (set: %t); want %q", name, got, set, want)
				}
			}
		})
	}
}

func TestPodSettings(t *testing.T) {
	run, _ := play(t, compiletest.World{
		Spec:        `serviceAccountName: of-the-run`,
		PodTemplate: &pod.Template{NodeSelector: map[string]string{"pool": "ci"}, ImagePullSecrets: []corev1.LocalObjectReference{{Name: "one"}}},
		Embedded: `
deno: {inline: {code: x}}
serviceAccount: {name: own}
automountServiceAccountToken: {type: false}
imagePullSecrets: [{name: one}, {name: two}]
ttlSecondsAfterFinished: 0
timeout: 0`,
	})
	run.Spec.TaskSpec = nil
	expect(t, run.Spec, `
serviceAccountName: own
timeout: 0s
podTemplate: {nodeSelector: {pool: ci}, automountServiceAccountToken: false, imagePullSecrets: [{name: one}, {name: two}]}`)
	expect(t, run.Annotations[weft.TTLAnnotation], "0s")
}

func TestTektonsTimeoutComesAfterTheDeadline(t *testing.T) {
	run, _ := play(t, compiletest.World{Embedded: `{deno: {inline: {code: x}}, timeout: 2h}`})
	expect(t, run.Spec.Timeout, "2h1m")
}

func TestContainer(t *testing.T) {
	run, trace := play(t, compiletest.World{Spec: `params: [{name: k, value: v}]`, Library: library{"image/busybox": `entrypoint: [greet]`}, Embedded: `
container:
  name: work
  image: busybox
  args: [hello]
  env: [{name: KEPTN_CONTEXT, value: mine}, {name: A, value: a}]
  resources: {limits: {memory: 200Mi}}
  volumeMounts: [{name: cache, mountPath: /cache}]
  ports: [{containerPort: 80}]
  tty: true`})
	expect(t, run.Spec.TaskSpec, `
steps:
  - name: work
    image: busybox
    command: [greet]
    args: [hello]
    env:
      - {name: A, value: a}
      - {name: KEPTN_CONTEXT, value: '{"appName":"","appVersion":"","objectType":"Workload","taskType":"pre","workloadName":"","workloadVersion":""}'}
    computeResources: {limits: {memory: 200Mi}}
    volumeMounts: [{name: cache, mountPath: /cache}]
volumes: [{name: cache, emptyDir: {medium: Memory, sizeLimit: 200Mi}}]`)
	expect(t, trace.Outcome.Message, `"warning: left out of the container, as a Tekton step has none: ports, tty"`)
}

func TestEachMountIsBackedWithoutAMemoryLimit(t *testing.T) {
	run, _ := play(t, compiletest.World{Embedded: `
container: {name: c, image: i, volumeMounts: [{name: a, mountPath: /a}, {name: b, mountPath: /b}, {name: a, mountPath: /c}]}`})
	expect(t, run.Spec.TaskSpec.Volumes, `[{name: a, emptyDir: {medium: Memory, sizeLimit: 1Gi}}, {name: b, emptyDir: {medium: Memory, sizeLimit: 1Gi}}]`)
}

// traced compiles a script in a run whose name, UID and trace are its own.
func traced(t *testing.T, run, code string) plan.Reusable {
	t.Helper()
	source := &compile.Source{Name: run, UID: types.UID(run), ParentTrace: map[string]string{"traceparent": "trace-" + run}, Settings: config.Defaults()}
	source.Spec.CustomSpec = &v1beta1.EmbeddedCustomRunSpec{Spec: runtime.RawExtension{Raw: compiletest.JSON(t, "deno: {inline: {code: "+code+"}}")}}
	return keptn.Compile(source)(plan.Tries{}).(plan.Group).Nodes[0].Start(nil, plan.Tries{}).(plan.Reusable)
}

func TestFingerprintFollowsTheCodeAndNotTheRun(t *testing.T) {
	fingerprint := func(run, code string) plan.Fingerprint {
		parts, err := compiletest.Fingerprint(traced(t, run, code))
		if err != nil {
			t.Fatal(err)
		}
		return parts
	}
	if diff := cmp.Diff(fingerprint("first", "x"), fingerprint("second", "x")); diff != "" {
		t.Errorf("two runs of one script differ:\n%s", diff)
	}
	if maps.Equal(fingerprint("first", "x"), fingerprint("first", "edited")) {
		t.Error("an edit of the code leaves the fingerprint as it was")
	}
}

func TestContextCarriesTheParentsTrace(t *testing.T) {
	built, err := traced(t, "first", "x").Then.(plan.Child).Build(plan.Attempt{})
	if err != nil {
		t.Fatal(err)
	}
	var context struct{ Metadata map[string]string }
	if err := json.Unmarshal([]byte(built.(*tektonv1.TaskRun).Spec.TaskSpec.Steps[0].Env[0].Value), &context); err != nil {
		t.Fatal(err)
	}
	expect(t, context.Metadata, `traceparent: trace-first`)
}

func TestArgsReplaceTheImagesCMD(t *testing.T) {
	run, _ := play(t, compiletest.World{
		Embedded: `{container: {name: c, image: busybox, args: [echo, hi]}, serviceAccount: {name: robot}, imagePullSecrets: [{name: login}]}`,
		Library:  library{"image/busybox serviceAccount=robot secret=login": `entrypoint: null`},
	})
	step := run.Spec.TaskSpec.Steps[0]
	expect(t, [][]string{step.Command, step.Args}, `[[echo], [hi]]`)
}

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/test/harness"
)

// shell is a task's taskSpec, with one step that runs in the workspace data.
func shell(script string, stepFields ...string) string {
	return fmt.Sprintf("taskSpec: {workspaces: [{name: data}], steps: [%s]}", step(script, stepFields...))
}

func step(script string, fields ...string) string {
	return fmt.Sprintf("{image: busybox, workingDir: $(workspaces.data.path), script: %q, %s}", script, strings.Join(fields, ", "))
}

func resultOf(child harness.Child, name string) string {
	for _, result := range child.TaskRun.Status.Results {
		if result.Name == name {
			return result.Value.StringVal
		}
	}
	return "(no such result)"
}

const testRegistry = "oci://10.244.0.1:5000/artifacts?disable_https=true"

func needsTheTestRegistry(t *testing.T) {
	t.Helper()
	if os.Getenv("WEFT_TARGET_KUBECONFIG") != "" {
		t.Skip("it uses the test cluster's registry")
	}
}

// Each task writes files that only its own user may read, and changes those of the one before.
func TestFilesPassBetweenUsers(t *testing.T) {
	needsTheTestRegistry(t)
	ns := setUp(t)
	const work = "umask 077; mkdir -p private; id -u >>private/users; ln -sf private/users link"
	next := func(name, after, taskSpec string) string {
		return fmt.Sprintf("\n  - {name: %s, inputs: [{workspace: data, from: $(tasks.%s.results.files)}], outputs: [{name: files, workspace: data}], stdout: [{name: out}], %s}",
			name, after, taskSpec)
	}
	run := startGraph(ns, `
results: [{name: users, value: $(tasks.image.results.out)}]
tasks:
  - {name: root, outputs: [{name: files, workspace: data}], `+shell(work)+"}"+
		next("numeric", "root", shell(work, "securityContext: {runAsUser: 1234}"))+
		next("image", "numeric", strings.Replace(shell(work+"; xargs <link"), "busybox", "registry.test/test/pause", 1)))
	expectEqual(t, "users", harness.Results(ns.SucceededCustomRun(run))["users"], "0 1234 65535")
}

func TestATaskFailsByWhatIsWrongWithItsData(t *testing.T) {
	ns := setUp(t)
	const out = "outputs: [{name: out, workspace: data, path: out}], "
	big := func(bytes int) string {
		return fmt.Sprintf(`taskSpec: {results: [{name: list}], steps: [{image: busybox, script: "yes | head -c %d >$(results.list.path)"}]}`, bytes)
	}
	cases := map[string]struct{ task, want string }{
		"plain":   {big(5000), `result "list" is over Tekton's limit of 4096 bytes; in a Graph, name the large one in the task's largeResults`},
		"large":   {"largeResults: [list], " + big(2<<20), `result "list" has 2097152 bytes, over max-value-bytes (1048576); pass it as a file, in outputs`},
		"missing": {out + shell("true"), `output "out": workspace "data" has no "out"; have a step write it, or set optional: true`},
		"expired": {`inputs: [{workspace: data, from: "artifact:sha256:` + strings.Repeat("0", 64) + `"}], ` + shell("exit 7"), "its producer runs again"},
		"other-user": {
			out + "taskSpec: {workspaces: [{name: data}], steps: [" + step("mkdir out; umask 077; touch out/key") + ", " + step("true", "securityContext: {runAsUser: 1234}") + "]}",
			`output "out": "key": permission denied for user 1234`,
		},
	}
	spec := "onFailure: continue\ntasks:"
	for name, c := range cases {
		spec += fmt.Sprintf("\n  - {name: %s, %s}", name, c.task)
	}
	messages := map[string]string{}
	for _, failure := range ns.Details(ns.FinishedCustomRun(startGraph(ns, spec))).Failures {
		messages[failure.Path] = failure.Message
	}
	for name, c := range cases {
		expectMentions(t, name+": "+messages[name], c.want)
	}
}

// Tekton publishes results after the last step too, where a link would lead to the Secret.
func TestAResultCannotBeALinkToTheStorageSecret(t *testing.T) {
	needsTheTestRegistry(t)
	ns := setUp(t)
	ns.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: weft-object-storage}, stringData: {region: sesame}}`)
	task := func(name, then string) string {
		return fmt.Sprintf("\n  - {name: %s, outputs: [{name: out, workspace: data}], taskSpec: {workspaces: [{name: data}], results: [{name: key}], steps: [%s]}}",
			name, step("ln -s "+protocol.SecretDir+"/region $(results.key.path); "+then))
	}
	run := ns.FinishedCustomRun(startGraph(ns, "artifactStore: "+testRegistry+"\nonFailure: continue\ntasks:"+task("link", "true")+task("locked", "chmod 555 /tekton/results")))
	for name, succeeds := range map[string]bool{"link": true, "locked": false} {
		child := ns.Children(run.Name)[name][0]
		if status, err := json.Marshal(child.TaskRun.Status); err != nil || strings.Contains(string(status), "sesame") || child.State.Succeeded() != succeeds {
			t.Errorf("%s has the status %s, %v", name, status, err)
		}
	}
}

// The agent, and not Tekton, skips the second step.
func TestOutputsAreKeptAfterAFailedStep(t *testing.T) {
	ns := setUp(t)
	run := ns.FinishedCustomRun(startGraph(ns, `
tasks:
  - name: test
    retries: 1
    outputs:
      - {name: report, workspace: data, path: report, when: always}
      - {name: binary, workspace: data, path: report}
      - {name: core, workspace: data, path: core, when: always, optional: true}
    taskSpec:
      workspaces: [{name: data}]
      steps:
        - `+step("echo first >report; exit 3")+`
        - {image: busybox, command: [sh, -c, "echo second >>$(workspaces.data.path)/report"]}
finally:
  - {name: show, inputs: [{workspace: data, from: $(tasks.test.results.report)}], stdout: [{name: out}], `+shell("cat report")+`}`))
	expectFailure(t, &run.Status, "Failed", `step "unnamed-0" exited with code 3`)
	children := ns.Children(run.Name)
	expectAttempts(t, children, map[string]int{"test": 2, "show": 1})
	expectEqual(t, "the report", resultOf(children["show"][0], "out"), "first")
	expectEqual(t, "the output that needs a success", resultOf(children["test"][1], "binary"), "(no such result)")
}

// The consumer fails until a ConfigMap exists. The resume takes over the run's claim, so the producer does not run again.
func TestAResumeKeepsTheFilesOfARunsOwnClaim(t *testing.T) {
	ns := setUp(t)
	ns.Apply(graph("main", `
tasks:
  - {name: make, cache: {}, outputs: [{name: files, workspace: data}], `+shell("echo made >file")+`}
  - name: use
    inputs: [{workspace: data, from: $(tasks.make.results.files)}]
    `+shell(`grep made file; test "$READY"`, "env: [{name: READY, valueFrom: {configMapKeyRef: {name: ready, key: ready, optional: true}}}]")))
	expectFailure(t, &ns.FinishedCustomRun(startRun(ns, "first", "")).Status, "Failed", `"use"`)
	expectMentions(t, recalled(t, ns, "first")["make"], "set artifactStore")

	ns.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: ready}, data: {ready: "yes"}}`)
	ns.SucceededCustomRun(startRun(ns, "second", "weft.dev/resume-from: first"))
	expectAttempts(t, ns.Children("second"), map[string]int{"use": 1})
}

func TestACacheHitNeedsItsArchives(t *testing.T) {
	ns := setUp(t)
	ns.Apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: store}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 16Mi}}}}`)
	ns.Apply(graph("main", `
artifactStore: claim://store
workspaces: [{name: store}]
tasks:
  - {name: make, cache: {}, outputs: [{name: files, workspace: data}], `+shell("echo made >file")+`}
  - {name: expire, runAfter: [make], workspaces: [{name: data, workspace: store}], `+shell("rm */sha256/*.tar.gz")+"}"))
	for _, name := range []string{"first", "second"} {
		ns.SucceededCustomRun(startRun(ns, name, "", "workspaces: [{name: store, persistentVolumeClaim: {claimName: store}}]"))
	}
	expectMentions(t, recalled(t, ns, "second")["make"], "the artifact store no longer has its output")
}

func TestAnInputOnAClaimIsNotMixedWithAnOlderOne(t *testing.T) {
	ns := setUp(t)
	ns.Apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: work}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 16Mi}}}}`)
	use := func(name, after, input string) string {
		return fmt.Sprintf("\n  - {name: %s, runAfter: [%s], workspaces: [{name: data}], inputs: [{workspace: data, path: src, %s}], stdout: [{name: out}], %s}",
			name, after, input, shell("ls src | xargs"))
	}
	ns.Apply(graph("main", `
workspaces: [{name: data}]
tasks:
  - name: clone
    outputs: [{name: v1, workspace: out, path: v1}, {name: v2, workspace: out, path: v2}]
    taskSpec: {workspaces: [{name: out}], steps: [{image: busybox, script: "cd $(workspaces.out.path); mkdir v1 v2; touch v1/a v1/b v2/a"}]}`+
		use("first", "clone", "from: $(tasks.clone.results.v1)")+
		use("again", "first", "from: $(tasks.clone.results.v1)")+
		use("mixed", "again", "from: $(tasks.clone.results.v2)")))
	run := ns.FinishedCustomRun(startRun(ns, "run", "", "workspaces: [{name: data, persistentVolumeClaim: {claimName: work}}]"))
	expectFailure(t, &run.Status, "Failed", `input src of workspace data: its volume has other files there, such as "src/a"`)
	expectEqual(t, "the files", resultOf(ns.Children(run.Name)["again"][0], "out"), "a b")
}

// With an fsGroup, the key would be readable to the group, and ssh would refuse it.
func TestTheStoreLeavesAPrivateKeyPrivate(t *testing.T) {
	ns := setUp(t)
	ns.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: ssh}, stringData: {key: sesame}}`)
	run := startGraph(ns, `
tasks:
  - name: clone
    outputs: [{name: files, workspace: data}]
    taskSpec:
      workspaces: [{name: data}]
      volumes: [{name: ssh, secret: {secretName: ssh, defaultMode: 256}}]
      steps: [`+step("stat -Lc %a /ssh/key >mode", "volumeMounts: [{name: ssh, mountPath: /ssh}]")+`]
  - {name: use, inputs: [{workspace: data, from: $(tasks.clone.results.files)}], outputs: [{name: more, workspace: data}], stdout: [{name: out}], `+shell("cat mode; touch more")+`}`)
	expectEqual(t, "the key's mode", resultOf(ns.Children(ns.SucceededCustomRun(run).Name)["use"][0], "out"), "400")
}

// Tekton is given an hour more, for the link.
func TestWeftTimesOutATaskWithLargeResults(t *testing.T) {
	ns := setUp(t)
	run := ns.FinishedCustomRun(startGraph(ns, `tasks: [{name: list, timeout: 5s, stdout: [{name: out}], largeResults: [out], taskSpec: {steps: [{image: busybox, script: sleep 600}]}}]`))
	expectFailure(t, &run.Status, "Failed", "timed out after 5s")
}

// An input of over 64 KiB makes the first added step wait for the controller.
func TestATransferThatHangsTimesTheTaskOut(t *testing.T) {
	ns := setUp(t)
	ns.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: silent}, spec: {terminationGracePeriodSeconds: 0, containers: [{name: c, image: busybox, 
  command: [sh, -c, "mkfifo /tmp/file && exec httpd -f -p 8080 -h /tmp"], readinessProbe: {periodSeconds: 1, tcpSocket: {port: 8080}}}]}}`)
	var address string
	ns.Eventually("the server", func() (bool, error) {
		pod, err := ns.Kube.CoreV1().Pods(ns.Name).Get(t.Context(), "silent", metav1.GetOptions{})
		address = pod.Status.PodIP
		return len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].Ready, err
	})
	run := ns.FinishedCustomRun(startGraph(ns, `tasks: [{name: use, timeout: 15s, `+shell("true")+`, inputs: [
  {workspace: data, path: large, value: `+strings.Repeat("x", 70_000)+`}, {workspace: data, path: slow, url: "http://`+address+`:8080/file"}]}]`))
	expectFailure(t, &run.Status, "Failed", "timed out after 15s, while step weft-inputs moved its files")
}

func TestFilesPassThroughARegistry(t *testing.T) {
	needsTheTestRegistry(t)
	ns := setUp(t)
	run := startGraph(ns, `
artifactStore: `+testRegistry+`
tasks:
  - {name: make, outputs: [{name: files, workspace: data}], `+shell("echo made >file")+`}
  - {name: use, inputs: [{workspace: data, from: $(tasks.make.results.files)}], `+shell("grep made file")+`}`)
	expectAttempts(t, ns.Children(ns.SucceededCustomRun(run).Name), map[string]int{"make": 1, "use": 1})
}

// Tekton's own containers pass that level only under its flag set-security-context, so the test checks the added steps alone.
func TestTheAddedStepsAreRestrictedAndFitALimitRange(t *testing.T) {
	ns := setUp(t)
	ns.Apply(`
apiVersion: v1
kind: LimitRange
metadata: {name: small}
spec:
  limits: [{type: Container, default: {memory: 64Mi, cpu: 500m}, defaultRequest: {memory: 32Mi, cpu: 20m}, max: {memory: 128Mi}, min: {memory: 8Mi}}]`)
	const restricted = "securityContext: {runAsNonRoot: true, runAsUser: 1234, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}"
	run := startGraph(ns, `
tasks:
  - name: work
    inputs: [{workspace: data, path: in, value: text}]
    outputs: [{name: files, workspace: data}]
    `+shell("head -c 100000000 /dev/urandom >out", restricted, "computeResources: {limits: {memory: 128Mi}}"))
	pod := waitPod(t, ns, ns.Children(ns.SucceededCustomRun(run).Name)["work"][0])

	_, err := ns.Kube.CoreV1().Namespaces().Patch(t.Context(), ns.Name, types.MergePatchType,
		[]byte(`{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`), metav1.PatchOptions{})
	ns.Check(err)
	pod.ObjectMeta, pod.Spec.InitContainers = metav1.ObjectMeta{Name: "steps"}, nil
	_, err = ns.Kube.CoreV1().Pods(ns.Name).Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	ns.Check(err)
	expectEqual(t, "steps", len(pod.Spec.Containers), 3)
}

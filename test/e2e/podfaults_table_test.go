package e2e

import (
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/test/harness"
)

// A podFault is one way in which a task goes wrong, on each of its attempts.
type podFault struct {
	name string
	work faultyWork
	// prepare readies the namespace.
	prepare func(*testing.T, *harness.Namespace)
	// status is written to each of the task's pods, which are then held on the kwok node. Without it they are real.
	status statusChange
	// then is done to each of the task's pods, once it runs or has its status.
	then func(*testing.T, *harness.Namespace, *corev1.Pod)

	// reason is that with which Tekton ends the native TaskRun.
	reason tektonv1.TaskRunReason
	// cause is a regular expression for what the native TaskRun says, and so must a CustomRun.
	cause string
	// olderCause replaces it before Tekton v1.16, if Tekton said less then.
	olderCause string
	// nodeReason is what a retryPolicy sees, where that is not Failed.
	nodeReason string
	// notRetried is set where Tekton makes one attempt.
	notRetried bool
	// since is the first Tekton that ends a TaskRun for this fault, if not every one does.
	since string
}

// faultyWork is the task. Each kind's own part is a list of YAML fields, as between braces.
type faultyWork struct {
	image, script    string
	sidecar          bool
	timeoutSeconds   int
	serviceAccount   string
	podTemplate      string
	step, kfp, job   string
	task, pipelineAt string // fields of the Task, and of the pipeline task that runs it
	// ownSteps and taskRef replace the usual steps, and the usual Task.
	ownSteps, taskRef string
	// tektonOnly is set for a feature of Tasks that neither KFP nor a ManagedJob has.
	tektonOnly bool
}

const waitsForEver = "echo waiting; sleep 3600"

var podFaults = []podFault{{
	name:   "a step fails",
	work:   faultyWork{script: "exit 3"},
	reason: tektonv1.TaskRunReasonStepFailed, cause: "code 3",
}, {
	// When Tekton retries, it leaves the sidecar of the first pod running.
	name:   "a step fails beside a sidecar",
	work:   faultyWork{script: "exit 3", sidecar: true},
	reason: tektonv1.TaskRunReasonStepFailed, cause: "code 3",
}, {
	name:   "a step times out",
	work:   faultyWork{script: waitsForEver, step: "timeout: 1s", tektonOnly: true},
	reason: tektonv1.TaskRunReasonStepFailed, cause: "exceeded the specified timeout",
}, {
	name:   "a Secret is missing",
	work:   variableFrom("secret", "tokn", "token"),
	reason: tektonv1.TaskRunReasonCreateContainerConfigError, cause: `secret "tokn" not found`, olderCause: "config error",
}, {
	name:   "a ConfigMap is missing",
	work:   variableFrom("configMap", "setings", "level"),
	reason: tektonv1.TaskRunReasonCreateContainerConfigError, cause: `configmap "setings" not found`, olderCause: "config error",
}, {
	name: "a key is missing",
	work: variableFrom("secret", "token", "pasword"),
	prepare: func(_ *testing.T, ns *harness.Namespace) {
		ns.Apply("{apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {password: sesame}}")
	},
	reason: tektonv1.TaskRunReasonCreateContainerConfigError, cause: "couldn't find key pasword", olderCause: "config error",
}, {
	name:   "the image is missing",
	work:   faultyWork{image: "registry.test/no-such-image"},
	reason: tektonv1.TaskRunReasonImagePullFailed, cause: "pulling image .*no-such-image",
}, {
	name:   "the image name is invalid",
	work:   faultyWork{image: "registry.test/Capitals"},
	reason: tektonv1.TaskRunReasonImagePullFailed, cause: "must be lowercase",
}, {
	name:   "the runtime cannot create the container",
	status: containersWait("CreateContainerError", "failed to generate spec: no space left on device"),
	reason: tektonv1.TaskRunReasonPodCreationFailed, cause: "no space left on device", since: "v1.9",
}, {
	name:   "the ServiceAccount is missing",
	work:   faultyWork{serviceAccount: "bulider"},
	reason: tektonv1.TaskRunReasonPodCreationFailed, cause: `bulider" not found`,
}, {
	name:    "Pod Security refuses the pod",
	work:    faultyWork{podTemplate: "hostNetwork: true"},
	prepare: enforceBaselineSecurity, status: stillRunning,
	reason: "PodAdmissionFailed", cause: "violates PodSecurity",
}, {
	name:   "the first step runs out of memory",
	work:   faultyWork{ownSteps: twoSteps},
	status: firstStepOOM,
	reason: tektonv1.TaskRunReasonStepOOM, cause: "OOMKilled", olderCause: "code 137", nodeReason: "OOMKilled",
}, {
	name:   "the last step runs out of memory",
	work:   faultyWork{ownSteps: twoSteps},
	status: lastStepOOM,
	reason: tektonv1.TaskRunReasonStepOOM, cause: "OOMKilled", olderCause: "code 137", nodeReason: "OOMKilled",
}, {
	// The run succeeds, and the pod is left all the same. Tekton allows no retries beside onError.
	name:   "a failure is ignored",
	work:   faultyWork{ownSteps: twoSteps, pipelineAt: "onError: continue", tektonOnly: true},
	status: firstStepOOM,
	reason: tektonv1.TaskRunReasonFailureIgnored, notRetried: true,
}, {
	name:   "a sidecar runs out of memory",
	work:   faultyWork{sidecar: true},
	status: sidecarDies("OOMKilled", 137),
	reason: tektonv1.TaskRunReasonSidecarOOM, cause: "sidecar-db.*OOMKilled", olderCause: "code 3", nodeReason: "OOMKilled",
}, {
	name:   "a sidecar fails",
	work:   faultyWork{sidecar: true},
	status: sidecarDies("Error", 7),
	reason: tektonv1.TaskRunReasonSidecarFailed, cause: "sidecar-db.*code 7", olderCause: "code 3",
}, {
	name:    "a sidecar cannot be stopped",
	work:    faultyWork{sidecar: true},
	prepare: refuseImageChanges, status: stepsFail,
	// Tekton ends the TaskRun for its step, and then again for its sidecar. Either may be seen.
	reason: tektonv1.TaskRunReasonStopSidecarFailed, cause: "code 3|images may not change",
}, {
	name:   "an init container runs out of memory",
	status: initContainerDies("OOMKilled", 137),
	reason: tektonv1.TaskRunReasonInitContainerOOM, cause: "init container failed.*OOMKilled", olderCause: "init container failed.*code 137", nodeReason: "OOMKilled",
}, {
	name:   "an init container fails",
	status: initContainerDies("Error", 7),
	reason: tektonv1.TaskRunReasonInitContainerFailed, cause: "init container failed.*code 7",
}, {
	// A real kubelet takes up to a minute for each pod. TestRetryAfterTheKubeletEvicts waits for one.
	name:   "the kubelet evicts the pod",
	status: kubeletEvicts,
	reason: tektonv1.TaskRunReasonPodEvicted, cause: "low on resource: memory", nodeReason: "Evicted",
}, {
	name:   "the kubelet rejects the pod",
	status: kubeletRejects,
	reason: tektonv1.TaskRunReasonFailed, cause: "enough resource: cpu",
}, {
	name:   "the node is drained",
	work:   faultyWork{script: waitsForEver},
	then:   evict,
	reason: tektonv1.TaskRunReasonStepFailed, cause: "exited with code|ended by signal", nodeReason: "Evicted",
}, {
	name:   "the node is drained and a sidecar exits non-zero",
	work:   faultyWork{script: waitsForEver, sidecar: true},
	then:   evict,
	reason: tektonv1.TaskRunReasonSidecarFailed, cause: "exited with code|ended by signal", nodeReason: "Evicted",
}, {
	// Tekton knows no cause.
	name:   "the node is gone",
	status: stillRunning, then: collectPod,
	reason: tektonv1.TaskRunReasonFailed, nodeReason: "Evicted",
}, {
	name:   "the task times out",
	work:   faultyWork{timeoutSeconds: 8},
	status: stillRunning,
	reason: tektonv1.TaskRunReasonTimedOut, cause: `within "?8s`, nodeReason: "TimedOut",
}, {
	name:   "the TaskRun is cancelled",
	status: stillRunning, then: cancelTaskRun,
	reason: tektonv1.TaskRunReasonCancelled, cause: "was cancelled", nodeReason: "Cancelled", notRetried: true,
}, {
	name:   "a result has the wrong type",
	work:   faultyWork{task: "results: [{name: files, type: array}]", tektonOnly: true},
	status: stepsReport(`[{"key": "files", "value": "not a list", "type": 1}]`),
	reason: tektonv1.TaskRunReasonFailedValidation, cause: "don't match declared results",
}, {
	name:   "a StepAction is missing",
	work:   faultyWork{ownSteps: "{name: work, ref: {name: no-such-action}}", tektonOnly: true},
	status: stillRunning,
	reason: tektonv1.TaskRunReasonFailedResolution, cause: `no-such-action" not found`,
}, {
	name:    "a fetched StepAction is refused",
	work:    faultyWork{ownSteps: "{name: work, ref: " + fetched("stepaction", "action") + "}", tektonOnly: true},
	prepare: refuseFetchedStepAction, status: stillRunning,
	reason: tektonv1.TaskRunReasonTaskFailedValidation, cause: "StepActions are not allowed",
}, {
	// A PipelineRun verifies its Tasks itself, and so ends with this reason before it has a TaskRun.
	name:    "a fetched Task is not signed",
	work:    faultyWork{taskRef: fetched("task", "work"), tektonOnly: true},
	prepare: requireSignatures, status: stillRunning,
	reason: tektonv1.TaskRunReasonResourceVerificationFailed, cause: "verification",
}}

// podFaultsUnderFlags need optionalFlags.
var podFaultsUnderFlags = []podFault{{
	name:   "the task times out and its pod is kept",
	work:   faultyWork{timeoutSeconds: 8},
	status: stillRunning,
	reason: tektonv1.TaskRunReasonTimedOut, cause: `within "?8s`, nodeReason: "TimedOut",
}, {
	name:   "the TaskRun is cancelled and its pod is kept",
	status: stillRunning, then: cancelTaskRun,
	reason: tektonv1.TaskRunReasonCancelled, cause: "was cancelled", nodeReason: "Cancelled", notRetried: true,
}, {
	name: "a param is not in its enum",
	work: faultyWork{
		task: "params: [{name: size, enum: [small, large]}]", pipelineAt: "params: [{name: size, value: huge}]", tektonOnly: true,
	},
	status: stillRunning,
	reason: tektonv1.TaskRunReasonInvalidParamValue, cause: "huge.* not in the enum", olderCause: "param",
}, {
	name:    "a result is too large",
	work:    faultyWork{task: "results: [{name: list}]", script: "seq 5000 >$(results.list.path)", tektonOnly: true},
	prepare: letTektonReadLogs,
	reason:  tektonv1.TaskRunReasonResultLargerThanAllowedLimit, cause: "exceeds configured limit", olderCause: "exceeded size limit",
}}

var optionalFlags = map[string]string{"keep-pod-on-cancel": "true", "enable-param-enum": "true", "results-from": "sidecar-logs"}

// reasonsWithoutARow are Tekton's other reasons for a TaskRun, each with why it is no way for a run to go wrong.
var reasonsWithoutARow = map[string]string{
	"Succeeded":                 "nothing went wrong",
	"Started":                   "the TaskRun goes on",
	"Running":                   "the TaskRun goes on",
	"ToBeRetried":               "the TaskRun goes on, as in each row's child Pipeline",
	"ResolvingTaskRef":          "the TaskRun waits for a resolver",
	"ResolvingStepActionRef":    "the TaskRun waits for a resolver",
	"TaskRunPending":            "the TaskRun waits for whoever set its spec.status",
	"Pending":                   "the TaskRun waits for its pod, until its timeout",
	"ExceededNodeResources":     "the TaskRun waits for a node, until its timeout",
	"PullImageFailed":           "the TaskRun waits for the kubelet to try again, and then ends as TaskRunImagePullFailed",
	"ExceededResourceQuota":     "the TaskRun waits for the quota to admit its pod",
	"CouldntCreateWorkspacePVC": "it needs a volumeClaimTemplate on the TaskRun, and both Weft and a PipelineRun create the claim themselves",
}

const twoSteps = `{name: build, image: busybox, command: ["true"]}, {name: push, image: busybox, command: ["true"]}`

// variableFrom gives the step a variable from a key of a secret or a configMap.
func variableFrom(source, name, key string) faultyWork {
	env := "env: [{name: VALUE, valueFrom: {" + source + "KeyRef: {name: " + name + ", key: " + key + "}}}]"
	return faultyWork{
		step: env, job: env,
		kfp: source + "AsEnv: [{" + source + "Name: " + name + ", keyToEnv: [{" + source + "Key: " + key + ", envVar: VALUE}]}]",
	}
}

// fetched refers to an object of the test's namespace through Tekton's cluster resolver.
func fetched(kind, name string) string {
	return "{resolver: cluster, params: [{name: kind, value: " + kind + "}, {name: name, value: " + name + "}, {name: namespace, value: NAMESPACE}]}"
}

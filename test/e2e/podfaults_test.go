package e2e

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/client/informers/externalversions"
	listersv1 "github.com/tektoncd/pipeline/pkg/client/listers/pipeline/v1"
	listersv1beta1 "github.com/tektoncd/pipeline/pkg/client/listers/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/test/harness"
)

// Each fault is given to a native Pipeline and, at the same time, to every kind, which must end as that one does.
func TestPodFaults(t *testing.T) {
	t.Parallel()
	runPodFaults(t, podFaults)
}

// It is not parallel, since it changes Tekton's feature flags.
func TestPodFaultsUnderFlags(t *testing.T) {
	setFeatureFlags(t, optionalFlags)
	runPodFaults(t, podFaultsUnderFlags)
}

func runPodFaults(t *testing.T, faults []podFault) {
	t.Helper()
	for _, fault := range faults {
		t.Run(fault.name, func(t *testing.T) {
			trial := startTrial(t, setUp(t), fault)
			trial.play(t)
			native := trial.checkNative(t)
			for _, kind := range trial.kinds[1:] {
				t.Run(kind.name, func(t *testing.T) { trial.check(t, kind, native) })
			}
		})
	}
}

// A faultTrial is one fault's runs, in one namespace.
type faultTrial struct {
	podFault
	ns   *harness.Namespace
	pods *harness.Pods
	// These are caches, since polling for every kind of every fault would keep the API server busy.
	pipelineRuns listersv1.PipelineRunNamespaceLister
	customRuns   listersv1beta1.CustomRunNamespaceLister
	// kinds are the native one, and then those that can express the work.
	kinds   []faultKind
	started time.Time
	struck  map[types.UID]bool
	// By the kind's name: whether the lock's waiter was started, and what was seen when the run ended.
	hasWaiter map[string]bool
	ends      map[string]trialEnd
}

type trialEnd struct {
	after    time.Duration
	livePods []string
}

func startTrial(t *testing.T, ns *harness.Namespace, fault podFault) *faultTrial {
	t.Helper()
	ns.NeedTekton(cmp.Or(fault.since, "v1.0"))
	if fault.olderCause != "" && !ns.HasTekton("v1.16") {
		fault.cause = fault.olderCause
	}
	trial := &faultTrial{
		podFault: fault, ns: ns, pods: ns.FollowPods(), kinds: []faultKind{nativeKind},
		struck: map[types.UID]bool{}, hasWaiter: map[string]bool{}, ends: map[string]trialEnd{},
	}
	trial.pods.SimulateKubelet()
	informers := externalversions.NewSharedInformerFactoryWithOptions(ns.Tekton, 0, externalversions.WithNamespace(ns.Name))
	trial.pipelineRuns = informers.Tekton().V1().PipelineRuns().Lister().PipelineRuns(ns.Name)
	trial.customRuns = informers.Tekton().V1beta1().CustomRuns().Lister().CustomRuns(ns.Name)
	informers.Start(t.Context().Done())
	if fault.prepare != nil {
		fault.prepare(t, ns)
	}
	definitions, runs := fault.work.asTask(), fault.pipelineRunOf(nativeKind)
	for _, kind := range faultKinds {
		if kind.spec(fault) != "" {
			trial.kinds = append(trial.kinds, kind)
			definitions += onlyIf(kind.hasLock, semaphore(kind.name, 1))
			runs += fault.pipelineRunOf(kind)
		}
	}
	ns.Apply(strings.ReplaceAll(definitions+runs, "NAMESPACE", ns.Name))
	trial.started = time.Now()
	return trial
}

// play causes the fault in each pod until all runs have ended, or the rest are far behind the native one.
// That bound is wide, since it is there to tell a hang from a busy machine.
func (f *faultTrial) play(t *testing.T) {
	t.Helper()
	f.ns.Eventually("the runs to end", func() (bool, error) {
		for _, pod := range f.pods.List() {
			if pod.Labels[faultyLabel] != "" {
				f.tend(t, pod)
			}
		}
		f.noteEnds(t)
		native, ended := f.ends[nativeKind.name]
		return len(f.ends) == len(f.kinds) || ended && time.Since(f.started) > 2*native.after+90*time.Second, nil
	})
}

// tend causes the fault in a pod once its TaskRun names it, and lets a kept pod go once that attempt has ended.
func (f *faultTrial) tend(t *testing.T, pod *corev1.Pod) {
	t.Helper()
	kept := slices.Contains(pod.Finalizers, keepFinalizer)
	if f.struck[pod.UID] && !kept || pod.Spec.NodeName == "" {
		return
	}
	f.startWaiter(pod.Labels[kindLabel])
	if f.status == nil && (f.then == nil || pod.Status.Phase == corev1.PodPending) {
		return
	}
	run, err := f.ns.Tekton.TektonV1().TaskRuns(f.ns.Name).Get(t.Context(), pod.Labels[tekton.TaskRunLabelKey], metav1.GetOptions{})
	f.ns.Check(err)
	switch current := run.Status.PodName == pod.Name && !run.IsDone(); {
	case kept && !current:
		f.ns.Check(setPodFinalizers(t.Context(), f.ns, pod.Name, "null"))
	case !kept && current && (f.status != nil || hasLogged(t, f.ns, pod, "waiting")):
		f.struck[pod.UID] = true
		if f.status != nil {
			// On a busy machine, a timeout can take the pod first.
			if err := tryWriteStatus(t.Context(), f.ns, pod.Name, f.status); !apierrors.IsNotFound(err) {
				f.ns.Check(err)
			}
		}
		if f.then != nil {
			f.then(t, f.ns, pod)
		}
	}
}

// startWaiter starts a second run that needs the kind's lock, if it has one.
func (f *faultTrial) startWaiter(name string) {
	for _, kind := range f.kinds {
		if kind.name == name && kind.hasLock && !f.hasWaiter[name] {
			f.hasWaiter[name] = true
			f.ns.Apply(lockWaiter(kind.labelled(kind.waiter()), kind.name))
		}
	}
}

func (f *faultTrial) noteEnds(t *testing.T) {
	t.Helper()
	for _, kind := range f.kinds {
		if _, noted := f.ends[kind.name]; !noted && f.isDone(kind) {
			f.ends[kind.name] = trialEnd{time.Since(f.started), f.faultyPods(t, kind, harness.HasLiveSteps)}
			f.startWaiter(kind.name)
		}
	}
}

func (f *faultTrial) isDone(kind faultKind) bool {
	if kind.spec == nil {
		run, err := f.pipelineRuns.Get(kind.name)
		return err == nil && run.IsDone()
	}
	run, err := f.customRuns.Get(kind.customRun())
	return err == nil && run.IsDone()
}

// faultyPods names those of the kind's that meet a condition now.
func (f *faultTrial) faultyPods(t *testing.T, kind faultKind, holds func(*corev1.Pod) bool) (names []string) {
	t.Helper()
	pods, err := f.ns.Kube.CoreV1().Pods(f.ns.Name).List(t.Context(), metav1.ListOptions{LabelSelector: faultyLabel + "," + kindLabel + "=" + kind.name})
	f.ns.Check(err)
	for _, pod := range pods.Items {
		if holds(&pod) {
			names = append(names, pod.Name)
		}
	}
	return names
}

// trialResult is what a kind's run did.
type trialResult struct {
	Succeeded bool
	Attempts  int
	// Finally has how each finally task ended.
	Finally []corev1.ConditionStatus
}

// result also gives the TaskRuns of the faulty task.
func (f *faultTrial) result(t *testing.T, ns *harness.Namespace, kind faultKind) (result trialResult, faulty []tektonv1.TaskRun) {
	t.Helper()
	result.Succeeded = ns.FinishedPipelineRun(kind.name).IsSuccessful()
	runs, err := ns.Tekton.TektonV1().TaskRuns(ns.Name).List(t.Context(), metav1.ListOptions{
		LabelSelector: kindLabel + "=" + kind.name + "," + weft.RunLabel + "!=" + kind.waiter(),
	})
	ns.Check(err)
	for _, run := range runs.Items {
		if run.Labels[tekton.PipelineTaskLabelKey] == "clean" {
			result.Finally = append(result.Finally, harness.StateOf(&run.Status).Status)
		} else {
			faulty = append(faulty, run)
			result.Attempts += 1 + len(run.Status.RetriesStatus)
		}
	}
	if kind.inPipelineRun && !kind.tektonRetries {
		result.Attempts = len(ns.Children(kind.customRun())["work"])
	}
	return result, faulty
}

// checkNative makes sure that the row gives the reason and the cause that it claims.
func (f *faultTrial) checkNative(t *testing.T) trialResult {
	t.Helper()
	result, faulty := f.result(t, f.ns, nativeKind)
	t.Logf("native ended after %s, and left the live pods %v", f.ends[nativeKind.name].after.Round(time.Second/10), f.ends[nativeKind.name].livePods)
	if len(faulty) == 0 {
		state := harness.StateOf(&f.ns.FinishedPipelineRun(nativeKind.name).Status)
		expectEqual(t, "reason of the native PipelineRun, which has no TaskRun", state.Reason, f.reason.String())
		expectMatch(t, state.Message, f.cause)
		return result
	}
	run := &faulty[0]
	f.ns.Eventually("the native TaskRun's last word", func() (_ bool, err error) {
		run, err = f.ns.Tekton.TektonV1().TaskRuns(f.ns.Name).Get(t.Context(), run.Name, metav1.GetOptions{})
		return f.reason != tektonv1.TaskRunReasonStopSidecarFailed || harness.StateOf(&run.Status).Reason == f.reason.String(), err
	})
	expectEqual(t, "reason of the native TaskRun", harness.StateOf(&run.Status).Reason, f.ns.TaskRunReason(f.reason.String()))
	expectMatch(t, harness.StateOf(&run.Status).Message, f.cause)
	expectEqual(t, "native attempts", result.Attempts, f.attempts())
	expectEqual(t, "native finally tasks", len(result.Finally), 1)
	return result
}

func (f podFault) attempts() int {
	if f.notRetried {
		return 1
	}
	return 2
}

func (f *faultTrial) check(t *testing.T, kind faultKind, native trialResult) {
	t.Helper()
	ns, nativeTook := f.ns.For(t), f.ends[nativeKind.name].after.Round(time.Second/10)
	run := ns.CustomRun(kind.customRun())
	state := harness.StateOf(&run.Status)
	end, ended := f.ends[kind.name]
	if !ended {
		t.Fatalf("it had not ended long after the native run, which took %s: %s", nativeTook, state)
	}
	t.Logf("ended after %s (native: %s) with %s", end.after.Round(time.Second/10), nativeTook, state)

	want := native
	if native.Attempts == 0 && !kind.tektonRetries {
		// The native PipelineRun refused to start. In a Graph, that is the failure of one task.
		want.Attempts, want.Finally = f.attempts(), []corev1.ConditionStatus{corev1.ConditionTrue}
	}
	if kind.noFinally {
		want.Finally = nil
	}
	got, _ := f.result(t, ns, kind)
	expectEqual(t, "how it ended", got, want)

	if !native.Succeeded {
		expectMatch(t, state.Message, f.cause)
		if failures := ns.Details(run).Failures; !kind.inPipelineRun && f.nodeReason != "Cancelled" {
			if len(failures) == 0 {
				t.Fatal("its status lists no failure")
			}
			expectEqual(t, "reason of the node", failures[0].Reason, cmp.Or(f.nodeReason, "Failed"))
		}
	}
	f.checkPods(t, ns, kind)
	if kind.hasLock {
		ns.SucceededCustomRun(kind.waiter())
		waitUnlocked(t, ns, kind.name)
	}
	if !kind.tektonRetries {
		expectNoOverlap(t, f.pods, func(pod *corev1.Pod) bool { return pod.Labels[kindLabel] == kind.name })
	}
}

func (f *faultTrial) checkPods(t *testing.T, ns *harness.Namespace, kind faultKind) {
	t.Helper()
	expectEqual(t, "pods with live steps when the run ended", f.ends[kind.name].livePods, nil)
	ns.Timeout = max(time.Second, time.Minute+f.ends[kind.name].after-time.Since(f.started))
	ns.Eventually("its sidecars to stop", func() (bool, error) { return len(f.faultyPods(t, kind, harness.IsLive)) == 0, nil })
}

// expectNoOverlap checks that, among some pods, none was live beside a faulty one: no retry, no finally task and no next holder of its lock.
func expectNoOverlap(t *testing.T, pods *harness.Pods, placement func(*corev1.Pod) bool) {
	t.Helper()
	for _, overlap := range pods.Overlaps() {
		earlier, later := overlap.Earlier, overlap.Later
		if placement(earlier) && placement(later) && (earlier.Labels[faultyLabel] != "" || later.Labels[faultyLabel] != "") {
			t.Errorf("pod %s was created while %s was %s", later.Name, earlier.Name, earlier.Status.Phase)
		}
	}
}

func expectMatch(t *testing.T, text, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		t.Errorf("want a match for %q in: %s", pattern, text)
	}
}

func waitUnlocked(t *testing.T, ns *harness.Namespace, name string) {
	t.Helper()
	ns.Eventually("Semaphore "+name+" to empty", func() (bool, error) {
		lock, err := ns.Weft.WeftV1alpha1().Semaphores(ns.Name).Get(t.Context(), name, metav1.GetOptions{})
		return err == nil && lock.Status.Held+lock.Status.Waiting == 0, err
	})
}

// hasLogged reports whether one of a real pod's containers has printed the text.
func hasLogged(t *testing.T, ns *harness.Namespace, pod *corev1.Pod, text string) bool {
	t.Helper()
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(container corev1.ContainerStatus) bool {
		if container.State.Waiting != nil {
			return false
		}
		log, err := ns.Kube.CoreV1().Pods(ns.Name).GetLogs(pod.Name, &corev1.PodLogOptions{Container: container.Name}).DoRaw(t.Context())
		return err == nil && strings.Contains(string(log), text)
	})
}

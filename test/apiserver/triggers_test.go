package apiserver

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"knative.dev/pkg/injection"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	weftclient "weft.dev/weft/pkg/client/clientset/versioned"
	"weft.dev/weft/pkg/reconciler/kfppipeline"
	"weft.dev/weft/pkg/reconciler/runconfiguration"
)

const (
	createCustomRun   = "POST customruns"
	writeConfigStatus = "PUT runconfigurations/status"

	napGraph = "{apiVersion: weft.dev/v1alpha1, kind: Graph, metadata: {name: nap}, spec: {tasks: [{name: nap, wait: {duration: 1ms}}]}}\n"
	napping  = "run: {ref: {kind: Graph, name: nap}}"
	onChange = napping + ", triggers: {onChange: [pipeline]}"
)

// triggerWorld has no engine, unless a test starts one: the test itself ends the runs.
type triggerWorld struct{ *world }

func newTriggerWorld(t *testing.T) triggerWorld {
	t.Helper()
	w := triggerWorld{newWorld(t)}
	w.create(napGraph)
	// A wait that fails reports on this run, and its presence shows that others' runs are left alone.
	w.submit(`tasks: [{name: nap, wait: {duration: 1ms}}]`)
	return w
}

func (w triggerWorld) startTriggers(f fault) *replica {
	return w.startWith(replicaOptions{fault: f, only: []injection.ControllerConstructor{runconfiguration.NewController, kfppipeline.NewController}})
}

func (w triggerWorld) configure(name, spec string) {
	w.Helper()
	w.create(fmt.Sprintf("{apiVersion: weft.dev/v1alpha1, kind: RunConfiguration, metadata: {name: %s}, spec: {%s}}", name, spec))
}

func (w triggerWorld) edit(resource, name, spec string) {
	w.Helper()
	patch, err := yaml.YAMLToJSON([]byte("spec: {" + spec + "}"))
	w.must(err)
	_, err = dynamic.NewForConfigOrDie(adminConfig).Resource(v1alpha1.SchemeGroupVersion.WithResource(resource)).Namespace(w.namespace).
		Patch(w.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{})
	w.must(err)
}

func (w triggerWorld) awaitConfig(name, what string, holds func(v1alpha1.RunConfigurationStatus) bool) (status v1alpha1.RunConfigurationStatus) {
	w.Helper()
	configs := weftclient.NewForConfigOrDie(adminConfig).WeftV1alpha1().RunConfigurations(w.namespace)
	w.eventually(name+" "+what, func() bool {
		config, err := configs.Get(w.Context(), name, metav1.GetOptions{})
		w.must(err)
		status = config.Status
		return status.ObservedGeneration == config.Generation && holds(status)
	})
	return status
}

func (w triggerWorld) awaitReason(name, reason string) v1alpha1.RunConfigurationStatus {
	w.Helper()
	return w.awaitConfig(name, "to say "+reason, func(status v1alpha1.RunConfigurationStatus) bool {
		ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
		return ready != nil && ready.Reason == reason
	})
}

func (w triggerWorld) awaitActive(name string, number int64) *v1beta1.CustomRun {
	w.Helper()
	status := w.awaitConfig(name, fmt.Sprint("to start run ", number), func(status v1alpha1.RunConfigurationStatus) bool {
		return len(status.Active) > 0 && status.Active[len(status.Active)-1].Number == number
	})
	return w.runNamed(status.Active[len(status.Active)-1].Name)
}

func (w triggerWorld) awaitSuccess(name string, number int64) v1alpha1.RunConfigurationStatus {
	w.Helper()
	return w.awaitConfig(name, fmt.Sprint("to record run ", number), func(status v1alpha1.RunConfigurationStatus) bool {
		return status.LatestSucceeded != nil && status.LatestSucceeded.Number >= number
	})
}

func (w triggerWorld) runsOf(name string) []v1beta1.CustomRun {
	w.Helper()
	list, err := w.runs.List(w.Context(), metav1.ListOptions{LabelSelector: weft.RunConfigurationLabel + "=" + name})
	w.must(err)
	return list.Items
}

func (w triggerWorld) succeedRun(name, model string) {
	w.Helper()
	patch := fmt.Sprintf(`{"status":{"conditions":[{"type":"Succeeded","status":"True","reason":"Succeeded"}],"results":[{"name":"model","value":%q}]}}`, model)
	_, err := w.runs.Patch(w.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, "status")
	w.must(err)
}

// wantRuns has the controller answer an edit, after which it has nothing in hand, and counts the runs that were ever created.
func (w triggerWorld) wantRuns(name string, want int) {
	w.Helper()
	w.edit("runconfigurations", name, "suspend: true")
	if status := w.awaitReason(name, "Suspended"); status.RunCount != int64(want) {
		w.Fatalf("%s counts %d runs, want %d", name, status.RunCount, want)
	}
	if got := w.everCreated(name); len(got) != want {
		w.Fatalf("%s created %d runs, want %d", name, len(got), want)
	}
}

func (w triggerWorld) everCreated(name string) []metav1.ObjectMeta {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(w.created), func(run metav1.ObjectMeta) bool { return run.Labels[weft.RunConfigurationLabel] != name })
}

func (w triggerWorld) awaitEvent(reason string) {
	w.Helper()
	w.eventually("the event "+reason, func() bool {
		events, err := w.kube.CoreV1().Events(w.namespace).List(w.Context(), metav1.ListOptions{FieldSelector: "reason=" + reason})
		w.must(err)
		return len(events.Items) > 0
	})
}

func TestTriggerSurvivesACrashAtEachWrite(t *testing.T) {
	t.Parallel()
	for write, name := range []string{"the decision", "the create", "the record of it"} {
		for _, sent := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, sent %t", name, sent), func(t *testing.T) {
				w := newTriggerWorld(t)
				w.configure("train", onChange+", historyLimit: 0")
				var writes atomic.Int64
				var down atomic.Bool
				first := w.startTriggers(func(c call, send func() int) error {
					if c.action != writeConfigStatus && c.action != createCustomRun {
						return nil
					}
					switch count := writes.Add(1) - 1; {
					case count < int64(write):
						return nil
					case count == int64(write) && sent:
						send()
					}
					down.Store(true)
					return errConnectionLost
				})
				w.eventually("the crash", down.Load)
				first.crash()
				// A run that exists ends during the outage, and so is ripe for pruning at once.
				ended := w.runsOf("train")
				for _, run := range ended {
					w.succeedRun(run.Name, "m1")
				}

				second := w.startTriggers(nil)
				if len(ended) == 0 {
					w.succeedRun(w.awaitActive("train", 1).Name, "m1")
				}
				if got := w.awaitSuccess("train", 1).LatestSucceeded.Outputs["model"]; got != "m1" {
					t.Errorf("the output is %q", got)
				}
				w.eventually("the run to be pruned", func() bool { return len(w.runsOf("train")) == 0 })
				second.crash()
				w.startTriggers(nil)
				w.wantRuns("train", 1)
			})
		}
	}
}

// frozen keeps the caches of some resources as they were when the replica started.
func (w triggerWorld) frozen(resources ...string) fault {
	return func(c call, _ func() int) error {
		if !slices.Contains(resources, strings.TrimPrefix(c.action, http.MethodGet+" ")) || !strings.Contains(c.url, "watch=true") {
			return nil
		}
		if !strings.Contains(c.url, "sendInitialEvents") {
			<-w.Context().Done()
		}
		return apierrors.NewBadRequest("list instead")
	}
}

func TestTriggerIgnoresAStaleCacheOfItself(t *testing.T) {
	w := newTriggerWorld(t)
	w.configure("train", onChange+", historyLimit: 0")
	first := w.startTriggers(failing(createCustomRun, apierrors.NewServiceUnavailable("later")))
	w.awaitReason("train", "CannotCreate")
	first.crash()

	// This replica's cache shows the run as starting, for ever.
	stale := w.startTriggers(w.frozen("runconfigurations"))
	w.succeedRun(w.awaitActive("train", 1).Name, "m1")
	w.eventually("the run to be pruned", func() bool { return len(w.runsOf("train")) == 0 })
	w.edit("graphs", "nap", "description: new")
	w.awaitActive("train", 2)
	stale.crash()
	w.startTriggers(nil)
	w.wantRuns("train", 2)
}

func TestForbidSeesARunThatTheCacheLacks(t *testing.T) {
	w := newTriggerWorld(t)
	w.configure("train", onChange+", concurrencyPolicy: Forbid")
	w.startTriggers(w.frozen("customruns"))
	w.awaitActive("train", 1)
	w.edit("graphs", "nap", "description: new")
	w.awaitReason("train", "WaitingForRun")
	w.wantRuns("train", 1)
}

func TestStaleLeaderStartsNothing(t *testing.T) {
	w := newTriggerWorld(t)
	w.configure("train", onChange+", historyLimit: 0")
	var decided atomic.Bool
	resume := make(chan struct{})
	release := sync.OnceFunc(func() { close(resume) })
	defer release()
	stale := w.startTriggers(func(c call, _ func() int) error {
		if c.action == writeConfigStatus {
			decided.Store(true)
			<-resume
		}
		return nil
	})
	w.eventually("the first leader to decide", decided.Load)

	w.startTriggers(nil)
	w.succeedRun(w.awaitActive("train", 1).Name, "m1")
	w.eventually("the run to be pruned", func() bool { return len(w.runsOf("train")) == 0 })
	release()
	w.eventually("its write to be refused", func() bool { return len(stale.sent(func(c call) bool { return c.code == http.StatusConflict })) > 0 })
	w.wantRuns("train", 1)
}

func TestScheduleAcrossRestarts(t *testing.T) {
	w := newTriggerWorld(t)
	w.start()
	w.configure("tick", napping+", historyLimit: 1, triggers: {schedules: [{cron: '* * * * * *', timeZone: Asia/Tokyo}]}")
	for number := range int64(3) {
		r := w.startTriggers(nil)
		w.awaitSuccess("tick", 2*number+1)
		r.crash()
	}
	w.startTriggers(nil)
	w.edit("runconfigurations", "tick", "suspend: true")
	w.awaitReason("tick", "Suspended")
	status := w.awaitConfig("tick", "to be idle", func(status v1alpha1.RunConfigurationStatus) bool { return len(status.Active) == 0 })
	w.eventually("one run to be left", func() bool { return len(w.runsOf("tick")) == 1 })
	if left := w.runsOf("tick")[0]; left.UID != status.LatestSucceeded.UID || status.LatestSucceeded.Number != status.RunCount {
		t.Errorf("%s is left of %d runs, and the latest success is %+v", left.Name, status.RunCount, status.LatestSucceeded)
	}
	served := map[string]bool{}
	for _, run := range w.everCreated("tick") {
		instant := run.Annotations[weft.TriggerCauseAnnotation]
		if served[instant] {
			t.Errorf("%s started two runs", instant)
		}
		served[instant] = true
	}
	w.runNamed(runName)
}

func TestSuccessDuringAnOutageIsPassedOn(t *testing.T) {
	w := newTriggerWorld(t)
	w.configure("train", onChange+", historyLimit: 0")
	w.configure("score", `triggers: {runConfigurations: [train]},
  run: {ref: {kind: Graph, name: nap}, params: [{name: model, valueFrom: {runConfiguration: train, output: model}}]}`)
	first := w.startTriggers(nil)
	w.awaitReason("score", "WaitingForOutput")
	training := w.awaitActive("train", 1)
	first.crash()
	w.succeedRun(training.Name, "s3://models/1")

	w.startTriggers(nil)
	if got := w.awaitActive("score", 1).Spec.GetParam("model").Value.StringVal; got != "s3://models/1" {
		t.Errorf("the model is %q", got)
	}
	w.awaitEvent("RunSucceeded")
	w.wantRuns("score", 1)
}

func TestReplaceWaitsForTheCancelledRun(t *testing.T) {
	w := newTriggerWorld(t)
	w.configure("train", onChange+", concurrencyPolicy: Replace")
	w.startTriggers(nil)
	older := w.awaitActive("train", 1)
	w.edit("graphs", "nap", "description: new")
	w.eventually("the cancel", func() bool { return w.runNamed(older.Name).IsCancelled() })
	if status := w.awaitReason("train", "WaitingForRun"); status.RunCount != 1 {
		t.Fatalf("started run %d before the first had stopped", status.RunCount)
	}
	w.start()
	w.awaitSuccess("train", 2)
	w.awaitEvent("RunFailed")
}

func TestRefusedRunCountsAsFailed(t *testing.T) {
	w := newTriggerWorld(t)
	w.configure("train", onChange)
	r := w.startTriggers(failing(createCustomRun, apierrors.NewForbidden(v1beta1.Resource("customruns"), "run", errors.New("a policy says no"))))
	status := w.awaitConfig("train", "to give up", func(status v1alpha1.RunConfigurationStatus) bool { return status.LatestFinished != nil })
	if end := status.LatestFinished; end.Reason != "Refused" || !strings.Contains(end.Message, "a policy says no") {
		t.Errorf("it ended as %+v", end)
	}
	r.inject(nil)
	w.edit("graphs", "nap", "description: new")
	w.awaitActive("train", 2)
}

func TestTriggerCycleIsReportedByEachMember(t *testing.T) {
	w := newTriggerWorld(t)
	w.startTriggers(nil)
	w.configure("a", napping+", triggers: {runConfigurations: [b]}")
	w.configure("b", napping+", triggers: {runConfigurations: [c]}")
	w.awaitReason("a", "Watching")
	w.awaitReason("b", "TriggerNotFound")
	w.configure("c", napping+", triggers: {runConfigurations: [a]}")
	for _, name := range []string{"a", "b", "c"} {
		w.awaitReason(name, "TriggerCycle")
	}
	w.edit("runconfigurations", "c", "triggers: {runConfigurations: null, onChange: [runSpec]}")
	w.awaitReason("a", "Watching")
}

func TestKFPPipelineIsVersionedAndChecked(t *testing.T) {
	w := newTriggerWorld(t)
	w.startTriggers(nil)
	w.configure("train", "run: {ref: {kind: KFPPipeline, name: model}}, triggers: {onChange: [pipeline]}")
	w.awaitReason("train", "DefinitionNotFound")
	w.create(`
apiVersion: weft.dev/v1alpha1
kind: KFPPipeline
metadata: {name: model}
spec:
  pipelineSpec:
    schemaVersion: 2.1.0
    pipelineInfo: {name: model}
    root: {dag: {tasks: {fit: {componentRef: {name: comp-fit}, taskInfo: {name: fit}}}}}
    deploymentSpec: {executors: {exec-fit: {container: {image: busybox, command: ["true"]}}}}
`)
	if message := w.awaitReason("train", "DefinitionNotReady").Conditions[0].Message; !strings.Contains(message, "comp-fit") {
		t.Errorf("the message does not name the missing component: %s", message)
	}
	w.edit("kfppipelines", "model", "pipelineSpec: {components: {comp-fit: {executorLabel: exec-fit}}}")
	first := w.awaitActive("train", 1).Annotations[weft.TriggerCauseAnnotation]
	w.edit("kfppipelines", "model", "pipelineRoot: 's3://models'")
	second := w.awaitActive("train", 2).Annotations[weft.TriggerCauseAnnotation]
	w.edit("kfppipelines", "model", "pipelineRoot: null")
	if third := w.awaitActive("train", 3).Annotations[weft.TriggerCauseAnnotation]; first == second || first != third {
		t.Errorf("the versions before an edit, after it and after its undoing are %s, %s and %s", first, second, third)
	}
}

func (w triggerWorld) wantNoWork(run *v1beta1.CustomRun) {
	w.Helper()
	w.settle()
	journals, err := w.journals.List(w.Context(), metav1.ListOptions{LabelSelector: weft.RunUIDLabel + "=" + string(run.UID)})
	if w.must(err); len(journals.Items) > 0 {
		w.Fatalf("%s started although its RunConfiguration has not recorded it", run.Name)
	}
}

func TestNoTriggerRunsTwiceThroughACrashAndADeletion(t *testing.T) {
	w := newTriggerWorld(t)
	w.start()
	w.configure("train", onChange+", historyLimit: 0")
	var created atomic.Bool
	first := w.startTriggers(func(c call, send func() int) error {
		if c.action == createCustomRun && !created.Load() {
			send()
			created.Store(true)
		}
		if created.Load() {
			return errConnectionLost
		}
		return nil
	})
	w.eventually("the create", created.Load)
	first.crash()
	unrecorded := w.runsOf("train")[0]
	w.wantNoWork(&unrecorded)
	w.must(w.runs.Delete(t.Context(), unrecorded.Name, metav1.DeleteOptions{}))
	// It did no work, so its name may be used again.
	w.mutex.Lock()
	w.taken = nil
	w.mutex.Unlock()

	w.startTriggers(nil)
	w.awaitSuccess("train", 1)
	awaitNone := func() { w.eventually("the run to be deleted", func() bool { return len(w.runsOf("train")) == 0 }) }
	awaitNone()

	// This is the Create of a leader that had stalled.
	unrecorded.ResourceVersion = ""
	late, err := w.runs.Create(t.Context(), &unrecorded, metav1.CreateOptions{})
	w.must(err)
	awaitNone()
	w.wantNoWork(late)
}

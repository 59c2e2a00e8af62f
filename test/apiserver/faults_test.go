package apiserver

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/pkg/apis/weft"
)

var errWebhookDown = apierrors.NewInternalError(errors.New(`failed calling webhook "webhook.pipeline.tekton.dev": connection refused`))

func TestWriteCommitsButReportsFailure(t *testing.T) {
	for _, action := range []string{createTaskRun, createJournal, updateJournal, writeStatus} {
		t.Run(action, func(t *testing.T) {
			w := newWorld(t)
			controller := w.startWith(replicaOptions{fault: func(c call, send func() int) error {
				// Only a write that took effect is misreported, so that a retry learns the truth.
				if c.action != action || send() >= http.StatusBadRequest {
					return nil
				}
				return apierrors.NewTimeoutError("the request may have been processed", 0)
			}})
			w.submit(chain)
			w.succeedAll()
			w.awaitEnd("Succeeded", "2/2 done")
			w.wantCreated("first", "second")
			if controller.count(action) == 0 {
				t.Error("the fault never fired")
			}
		})
	}
}

func TestPassingErrorsWaitUnderTheSameName(t *testing.T) {
	for name, test := range map[string]struct {
		err  error
		says string
	}{
		"unreachable webhook": {errWebhookDown, "failed calling webhook"},
		"throttling":          {apierrors.NewTooManyRequests("too many requests", 0), "too many requests"},
		"lost connection":     {errConnectionLost, "the connection was lost"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			controller := w.startWith(replicaOptions{fault: failing(createTaskRun, test.err)})
			w.submit(`tasks: [{name: load, taskRef: {name: work}}]`)
			w.awaitStatus(test.says)
			waiting := conditionOf(w.run()).Message
			controller.inject(nil)
			child := w.awaitChild("load")
			if !strings.Contains(waiting, "waiting to create TaskRun "+child.Name) || child.Labels[weft.AttemptLabel] != "0" {
				t.Errorf("the status said %q, and then came attempt %s, %s", waiting, child.Labels[weft.AttemptLabel], child.Name)
			}
			w.end(child, success)
			w.awaitEnd("Succeeded", "1/1 done")
		})
	}
}

func TestFullQuotaWaits(t *testing.T) {
	w := newWorld(t)
	quotas := w.kube.CoreV1().ResourceQuotas(w.namespace)
	taskRuns := func(count string) corev1.ResourceList {
		return corev1.ResourceList{"count/taskruns.tekton.dev": resource.MustParse(count)}
	}
	quota, err := quotas.Create(t.Context(), &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "runs"}, Spec: corev1.ResourceQuotaSpec{Hard: taskRuns("0")}}, metav1.CreateOptions{})
	w.must(err)
	// Admission reads the status, which no controller keeps here.
	allow := func(count string) {
		quota.Status = corev1.ResourceQuotaStatus{Hard: taskRuns(count), Used: taskRuns("0")}
		quota, err = quotas.UpdateStatus(t.Context(), quota, metav1.UpdateOptions{})
		w.must(err)
	}
	allow("0")
	w.eventually("the quota to hold", func() bool {
		_, err := w.taskRuns.Create(t.Context(), &tektonv1.TaskRun{ObjectMeta: metav1.ObjectMeta{Name: "probe"}}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return apierrors.IsForbidden(err)
	})

	w.start()
	w.submit(chain)
	w.awaitStatus("exceeded quota")
	allow("10")
	w.succeedAll()
	w.awaitEnd("Succeeded", "2/2 done")
	w.wantCreated("first", "second")
}

func TestRefusedChildFailsWithNoRetry(t *testing.T) {
	w := newWorld(t)
	var tries atomic.Int32
	w.startWith(replicaOptions{fault: func(c call, _ func() int) error {
		if c.action != createTaskRun {
			return nil
		}
		tries.Add(1)
		return apierrors.NewBadRequest(`admission webhook denied the request: expected exactly one, got both: spec.workspaces[1].name`)
	}})
	w.submit(`tasks: [{name: load, taskRef: {name: work}, retries: 3}]`)
	run := w.awaitEnd("ChildRefused", "spec.workspaces[1].name")
	if failures := status.Details(run).Failures; tries.Load() != 1 || len(failures) != 1 || failures[0].Path != "load" || failures[0].Reason != "ChildRefused" {
		t.Errorf("%d tries and failures %+v, want one ChildRefused of load", tries.Load(), failures)
	}
}

func TestCreateThatLandsAfterItWasGivenUpIsCancelled(t *testing.T) {
	for name, restart := range map[string]bool{"by the same leader": false, "by the next leader": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			var late tektonv1.TaskRun
			var once sync.Once
			controller := w.startWith(replicaOptions{fault: func(c call, _ func() int) (err error) {
				if c.action != createTaskRun || !bytes.Contains(c.body, []byte("flaky")) {
					return nil
				}
				once.Do(func() { err = json.Unmarshal(c.body, &late) })
				return errors.Join(err, errConnectionLost)
			}})
			w.submit(retriedWithFinally)
			w.awaitStatus("waiting to create")
			w.cancel()
			clean := w.awaitChild("clean")
			if restart {
				controller.crash()
			}
			once.Do(func() { t.Error("no Create was held back") })
			_, err := w.taskRuns.Create(t.Context(), &late, metav1.CreateOptions{})
			w.must(err)
			if restart {
				w.start()
			}
			w.end(w.awaitCancelOf("flaky"), cancelled)
			w.end(clean, success)
			w.awaitEnd("CustomRunCancelled", "")
		})
	}
}

func TestPanicFailsOneRunOnly(t *testing.T) {
	w := newWorld(t)
	w.startWith(replicaOptions{fault: func(c call, _ func() int) error {
		if c.action == createTaskRun && bytes.Contains(c.body, []byte("cursed")) {
			panic("index out of range")
		}
		return nil
	}})
	w.submit(`tasks: [{name: gate, approval: {}}]`, named("bystander"))
	w.submit(`
tasks:
- {name: slow, taskRef: {name: work}}
- {name: first, taskRef: {name: work}}
- {name: cursed, taskRef: {name: work}, runAfter: [first]}
`)
	w.finish("first", success)
	w.end(w.awaitCancelOf("slow"), cancelled)
	w.awaitEnd("InternalError", "index out of range")
	w.settle()
	if bystander := w.runNamed("bystander"); bystander.IsDone() {
		t.Errorf("the other run ended too: %+v", conditionOf(bystander))
	}
}

func TestResultsThatDoNotFitFailTheRun(t *testing.T) {
	w := newWorld(t)
	w.start()
	// The result is within max-value-bytes, but with the spec it exceeds what etcd stores.
	w.submit(`
description: ` + strings.Repeat("x", 800_000) + `
tasks: [{name: dump, taskRef: {name: work}}]
results: [{name: dump, value: $(tasks.dump.results.output)}]
`)
	w.finish("dump", successWith(strings.Repeat("y", 900_000)))
	w.awaitEnd("LimitExceeded", "the results do not fit in the CustomRun")
}

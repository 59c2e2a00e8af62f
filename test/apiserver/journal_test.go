package apiserver

import (
	"bytes"
	"compress/gzip"
	"io"
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	"weft.dev/weft/test/harness"
)

func (w *world) segments() []v1alpha1.Journal {
	w.Helper()
	list, err := w.journals.List(w.Context(), metav1.ListOptions{LabelSelector: weft.RunLabel + "=" + runName})
	w.must(err)
	return list.Items
}

func (w *world) journalHas(text string) bool {
	w.Helper()
	return slices.ContainsFunc(w.segments(), func(segment v1alpha1.Journal) bool {
		reader, err := gzip.NewReader(bytes.NewReader(segment.Spec.Data))
		w.must(err)
		content, err := io.ReadAll(reader)
		w.must(err)
		return bytes.Contains(content, []byte(text))
	})
}

func (w *world) patchJournal(patch string) {
	w.Helper()
	_, err := w.journals.Patch(w.Context(), w.segments()[0].Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	w.must(err)
}

func (w *world) deleteJournal() {
	w.Helper()
	w.must(w.journals.Delete(w.Context(), w.segments()[0].Name, metav1.DeleteOptions{}))
}

func TestDamagedJournalFailsTheRun(t *testing.T) {
	for name, test := range map[string]struct {
		damage  func(*world)
		restart bool
	}{
		"deleted during an outage": {(*world).deleteJournal, true},
		"deleted under the leader": {(*world).deleteJournal, false},
		"altered":                  {func(w *world) { w.patchJournal(`{"spec":{"checksum":"0"}}`) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			controller := w.start()
			w.submit(chain + "- {name: slow, taskRef: {name: work}}\n")
			w.awaitStatus("2 running")
			if test.restart {
				controller.crash()
			}
			test.damage(w)
			w.finish("first", success)
			if test.restart {
				w.start()
			}
			w.end(w.awaitCancelOf("slow"), cancelled)
			w.awaitEnd("JournalDamaged", "start the run again")
			w.wantCreated("first", "slow")
		})
	}
}

func TestSegmentThatLostItsLabelIsDamage(t *testing.T) {
	w := newWorld(t)
	// With no status to say how long the journal was, only the name that is taken shows the damage.
	first := w.startWith(replicaOptions{fault: failing(writeStatus, errWebhookDown)})
	w.submit(`tasks: [{name: gate, approval: {}}]`)
	w.eventually("the journal", func() bool { return len(w.segments()) > 0 })
	first.crash()
	w.patchJournal(`{"metadata":{"labels":null}}`)
	w.start()
	w.awaitEnd("JournalDamaged", "not labelled as this run's")
}

func TestUnknownFormatHoldsTheRun(t *testing.T) {
	w := newWorld(t)
	first := w.start()
	w.submit(chain)
	w.awaitStatus("1 running")
	first.crash()
	w.patchJournal(`{"spec":{"format":2}}`)
	w.finish("first", success)

	older := w.start()
	w.awaitStatus("JournalVersionUnknown")
	w.awaitStatus("upgrade Weft")
	older.crash()
	if writes := older.sent(func(c call) bool { return c.writes() && c.action != writeStatus }); len(writes) > 0 {
		t.Fatalf("the held run was acted on: %s", writes[0].action)
	}

	w.patchJournal(`{"spec":{"format":1}}`)
	w.start()
	w.finish("second", success)
	w.awaitEnd("Succeeded", "2/2 done")
}

func TestJournalThatCannotBeWritten(t *testing.T) {
	blocked := func(t *testing.T) (*world, *replica) {
		t.Helper()
		w := newWorld(t)
		controller := w.start()
		w.submit(chain + "- {name: slow, taskRef: {name: work}}\n")
		slow := w.awaitChild("slow")
		w.eventually("the UIDs to be journaled", func() bool { return w.journalHas(string(slow.UID)) })
		controller.inject(failing(updateJournal, errWebhookDown))
		w.finish("first", success)
		w.awaitStatus("waiting to write the journal")
		w.wantCreated("first", "slow")
		return w, controller
	}
	t.Run("holds back every action until it can", func(t *testing.T) {
		w, controller := blocked(t)
		controller.inject(nil)
		w.succeedAll()
		w.awaitEnd("Succeeded", "3/3 done")
	})
	t.Run("does not hold up an abort", func(t *testing.T) {
		w, _ := blocked(t)
		w.annotate(weft.AbortAnnotation, "true")
		w.end(w.awaitCancelOf("slow"), cancelled)
		w.awaitEnd("CustomRunCancelled", "aborted without its journal")
	})
	t.Run("fails the run if it is refused for good", func(t *testing.T) {
		w := newWorld(t)
		w.startWith(replicaOptions{fault: failing(createJournal, apierrors.NewBadRequest("denied by policy"))})
		w.submit(chain)
		w.awaitEnd("InternalError", "denied by policy")
		w.wantCreated()
	})
}

func TestMaxJournalBytes(t *testing.T) {
	w := newWorld(t)
	w.settings["max-journal-bytes"] = "20000"
	w.start()
	w.submit(`tasks: [{name: poll, wait: {duration: 1ms}, forEach: {range: {to: 50000}}, parallelism: 10}]`)
	w.awaitEnd("LimitExceeded", "max-journal-bytes (20000)")
}

func TestPrunedChildrenDoNotRunAgain(t *testing.T) {
	w := newWorld(t)
	w.settings["keep-succeeded"] = "1"
	first := w.start()
	w.submit(`
tasks:
- {name: load, taskRef: {name: work}, forEach: {items: [a, b, c, d, e]}, parallelism: 1, tolerate: 1}
results:
- {name: loaded, type: array, value: "$(tasks.load.results.output[*])"}
`)
	remaining := func() (paths []string) {
		for _, child := range w.children() {
			if child.DeletionTimestamp == nil {
				paths = append(paths, pathOf(&child))
			}
		}
		slices.Sort(paths)
		return paths
	}
	w.finish("load[a]", successWith("1"))
	w.finish("load[b]", failure)
	w.finish("load[c]", successWith("3"))
	w.eventually("a to be pruned", func() bool { return slices.Equal(remaining(), []string{"load[b]", "load[c]", "load[d]"}) })
	first.crash()

	w.start()
	w.finish("load[d]", successWith("4"))
	w.finish("load[e]", successWith("5"))
	run := w.awaitEnd("Succeeded", "5/5 done, 1 failed")
	w.wantCreated("load[a]", "load[b]", "load[c]", "load[d]", "load[e]")
	if got, want := remaining(), []string{"load[b]", "load[e]"}; !slices.Equal(got, want) {
		t.Errorf("kept %q, want %q", got, want)
	}
	if results := run.Status.Results; len(results) != 1 || results[0].Value != `["1","3","4","5"]` {
		t.Errorf("results are %+v", results)
	}
}

func TestEditsDuringARunChangeNothing(t *testing.T) {
	w := newWorld(t)
	first := w.start()
	w.create(storedGraph + "---" + runOfStoredGraph)
	child := w.awaitChild("first")
	w.wantCreated("first")
	first.crash()

	definitions, err := harness.Parse(storedGraph + "---" + workTask)
	w.must(err)
	for i, patch := range []string{
		`{"spec":{"tasks":[{"name":"other","taskRef":{"name":"work"}}]}}`,
		`{"spec":{"steps":[{"name":"work","image":"busybox","script":"echo edited"}]}}`,
	} {
		client := dynamic.NewForConfigOrDie(adminConfig).Resource(resourceOf(definitions[i])).Namespace(w.namespace)
		_, err := client.Patch(t.Context(), definitions[i].GetName(), types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		w.must(err)
	}
	w.patch(`{"spec":{"timeout":"1ms","serviceAccountName":"admin","customRef":{"name":"other"}}}`)

	w.start()
	w.end(child, success)
	second := w.awaitChild("second")
	if spec := second.Spec; spec.TaskSpec == nil || spec.TaskSpec.Steps[0].Script != "echo first" || spec.ServiceAccountName != "" {
		t.Errorf("the second child took an edit: %+v", spec)
	}
	w.end(second, success)
	w.awaitEnd("Succeeded", "2/2 done")
}

package customrun

import (
	"fmt"
	"slices"
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/run/child"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

type event func(cache.ResourceEventHandler)

func added(object any) event     { return func(h cache.ResourceEventHandler) { h.OnAdd(object, false) } }
func updated(old, now any) event { return func(h cache.ResourceEventHandler) { h.OnUpdate(old, now) } }
func deleted(object any) event   { return func(h cache.ResourceEventHandler) { h.OnDelete(object) } }
func relisted(object any) event {
	return deleted(cache.DeletedFinalStateUnknown{Key: "etl/gone", Obj: object})
}

func succeeded(status corev1.ConditionStatus) *apis.Condition {
	return &apis.Condition{Type: apis.ConditionSucceeded, Status: status}
}

// customRun is a Graph's run. Each edit makes a new resource version.
func customRun(edits ...func(*v1beta1.CustomRun)) *v1beta1.CustomRun {
	run := &v1beta1.CustomRun{
		ObjectMeta: metav1.ObjectMeta{Namespace: "etl", Name: "nightly", UID: "uid-1", ResourceVersion: fmt.Sprint(len(edits))},
		Spec:       v1beta1.CustomRunSpec{CustomRef: &v1beta1.TaskRef{APIVersion: "weft.dev/v1alpha1", Kind: "Graph", Name: "load"}},
	}
	for _, edit := range edits {
		edit(run)
	}
	return run
}

func TestRunEvents(t *testing.T) {
	type run = v1beta1.CustomRun
	var (
		foreign   = func(r *run) { r.Spec.CustomRef.APIVersion = "example.dev/v1" }
		cancelled = func(r *run) { r.Spec.Status = v1beta1.CustomRunSpecStatusCancelled }
		running   = func(r *run) { r.Status.SetCondition(succeeded(corev1.ConditionUnknown)) }
		done      = func(r *run) { r.Status.SetCondition(succeeded(corev1.ConditionTrue)) }
		deleting  = func(r *run) { r.DeletionTimestamp = new(metav1.Now()) }
		recreated = func(r *run) { r.UID = "uid-2" }
		annotated = func(key string) func(*run) { return func(r *run) { r.Annotations = map[string]string{key: "true"} } }
	)
	for name, test := range map[string]struct {
		event event
		wakes bool
	}{
		"added":                           {added(customRun()), true},
		"cancelled":                       {updated(customRun(), customRun(cancelled)), true},
		"finished":                        {updated(customRun(), customRun(done)), true},
		"paused":                          {updated(customRun(), customRun(annotated(weft.PausedAnnotation))), true},
		"unpaused":                        {updated(customRun(annotated(weft.PausedAnnotation)), customRun()), true},
		"given a parallelism":             {updated(customRun(), customRun(annotated(weft.ParallelismAnnotation))), true},
		"asked to retry":                  {updated(customRun(), customRun(annotated(weft.RetryAnnotation))), true},
		"aborted":                         {updated(customRun(), customRun(annotated(weft.AbortAnnotation))), true},
		"starting to be deleted":          {updated(customRun(), customRun(deleting)), true},
		"deleted":                         {deleted(customRun()), true},
		"deleted, found by a relist":      {relisted(customRun()), true},
		"deleted and created again":       {updated(customRun(), customRun(recreated)), true},
		"edited into another kind":        {updated(customRun(), customRun(foreign)), true},
		"resynced":                        {updated(customRun(), customRun()), true},
		"progress":                        {updated(customRun(), customRun(running)), false},
		"another annotation":              {updated(customRun(), customRun(annotated("chains.tekton.dev/signed"))), false},
		"a param edited":                  {updated(customRun(), customRun(func(r *run) { r.Spec.Params = v1beta1.Params{{Name: "date"}} })), false},
		"first seen finished":             {added(customRun(done)), false},
		"cancelled after its end":         {updated(customRun(done), customRun(done, cancelled)), false},
		"resynced after its end":          {updated(customRun(done), customRun(done)), false},
		"an empty tombstone":              {relisted(nil), false},
		"another controller's, added":     {added(customRun(foreign)), false},
		"another controller's, cancelled": {updated(customRun(foreign), customRun(foreign, cancelled)), false},
		"another controller's, resynced":  {updated(customRun(foreign), customRun(foreign)), false},
		"another controller's, deleted":   {deleted(customRun(foreign)), false},
	} {
		t.Run(name, func(t *testing.T) {
			var got, want []string
			if test.wakes {
				want = []string{"etl/nightly"}
			}
			test.event(runEvents(func(key types.NamespacedName) { got = append(got, key.String()) }))
			if !slices.Equal(got, want) {
				t.Errorf("enqueued %q, want %q", got, want)
			}
		})
	}
}

func taskRun(edits ...func(*tektonv1.TaskRun)) *tektonv1.TaskRun {
	run := &tektonv1.TaskRun{ObjectMeta: metav1.ObjectMeta{
		Namespace: "etl", Name: "load", UID: "first", OwnerReferences: []metav1.OwnerReference{children.OwnerReference("nightly", "uid-1")},
		Labels: map[string]string{weft.RunLabel: "nightly"},
	}}
	for _, edit := range edits {
		edit(run)
	}
	return run
}

func TestChildEvents(t *testing.T) {
	type run = tektonv1.TaskRun
	var (
		running   = func(r *run) { r.Status.SetCondition(succeeded(corev1.ConditionUnknown)) }
		done      = func(r *run) { r.Status.SetCondition(succeeded(corev1.ConditionTrue)) }
		cancelled = func(r *run) { r.Spec.Status = tektonv1.TaskRunSpecStatusCancelled }
		deleting  = func(r *run) { r.DeletionTimestamp = new(metav1.Now()) }
		recreated = func(r *run) { r.UID = "second" }
		signed    = func(r *run) { r.Annotations = map[string]string{"chains.tekton.dev/signed": "true"} }
		native    = func(r *run) { r.OwnerReferences[0].Kind, r.Labels = "PipelineRun", nil }
		imitation = func(r *run) { r.Labels[weft.RunLabel] = "another" }
		orphan    = func(r *run) { r.OwnerReferences = nil }
	)
	kind, err := child.TaskRuns(nil, cache.NewSharedIndexInformer(&cache.ListWatch{}, &run{}, 0, cache.Indexers{}))
	if err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		event event
		want  []string
	}{
		"added, with no owner in any cache": {added(taskRun()), []string{"first"}},
		"first seen finished":               {added(taskRun(done)), []string{"first done"}},
		"finished":                          {updated(taskRun(running), taskRun(done)), []string{"first done"}},
		"starting to be deleted":            {updated(taskRun(), taskRun(deleting)), []string{"first deleted"}},
		"deleted":                           {deleted(taskRun()), []string{"first deleted"}},
		"deleted after its end":             {deleted(taskRun(done)), []string{"first done deleted"}},
		"deleted, found by a relist":        {relisted(taskRun()), []string{"first deleted"}},
		"deleted and created again":         {updated(taskRun(), taskRun(recreated)), []string{"first deleted", "second"}},
		"replaced by nobody's":              {updated(taskRun(), taskRun(recreated, orphan)), []string{"first deleted"}},
		"started":                           {updated(taskRun(), taskRun(running)), nil},
		"told to stop":                      {updated(taskRun(running), taskRun(running, cancelled)), nil},
		"signed after its end":              {updated(taskRun(done), taskRun(done, signed)), nil},
		"resynced":                          {updated(taskRun(), taskRun()), nil},
		"an empty tombstone":                {relisted(nil), nil},
		"a child PipelineRun's own":         {updated(taskRun(native), taskRun(native, done)), nil},
		"labelled as another's":             {added(taskRun(imitation)), nil},
		"nobody's":                          {added(taskRun(orphan)), nil},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			test.event(childEvents(kind.StatusOf, func(owner types.NamespacedName, status child.Status) {
				if owner.String() != "etl/nightly" {
					t.Errorf("woke %s, not the owner", owner)
				}
				event := string(status.UID)
				if status.Done() {
					event += " done"
				}
				if status.Deleted {
					event += " deleted"
				}
				got = append(got, event)
			}))
			if !slices.Equal(got, test.want) {
				t.Errorf("passed %q, want %q", got, test.want)
			}
		})
	}
}

func TestApprovalAndDefinitionEvents(t *testing.T) {
	approval := func(uid types.UID) *v1alpha1.Approval {
		return &v1alpha1.Approval{ObjectMeta: metav1.ObjectMeta{Namespace: "etl", UID: uid}, Spec: v1alpha1.ApprovalSpec{Run: "nightly"}}
	}
	graph := &v1alpha1.Graph{ObjectMeta: metav1.ObjectMeta{Namespace: "etl"}}
	var got string
	approvals := approvalEvents(func(key types.NamespacedName) { got += key.String() })
	definitions := definitionEvents(func(namespace string) { got += namespace })
	for name, test := range map[string]struct {
		handler cache.ResourceEventHandler
		event   event
		want    string
	}{
		"approval added":         {approvals, added(approval("a")), "etl/nightly"},
		"approval created again": {approvals, updated(approval("a"), approval("b")), "etl/nightly"},
		"approval adopted":       {approvals, updated(approval("a"), approval("a")), ""},
		"approval deleted":       {approvals, deleted(approval("a")), ""},
		"definition added":       {definitions, added(graph), "etl"},
		"definition edited":      {definitions, updated(graph, graph), ""},
	} {
		t.Run(name, func(t *testing.T) {
			got = ""
			test.event(test.handler)
			if got != test.want {
				t.Errorf("passed %q, want %q", got, test.want)
			}
		})
	}
}

package podwrites

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

func TestOnlyEventsThatAreGoneLeaveAGap(t *testing.T) {
	for want, serve := range map[string]func(*watch.RaceFreeFakeWatcher){
		"too old": func(w *watch.RaceFreeFakeWatcher) { w.Error(&apierrors.NewResourceExpired("too old").ErrStatus) },
		"cut off": (*watch.RaceFreeFakeWatcher).Stop,
	} {
		client, events := fake.NewClientset(), watch.NewRaceFreeFake()
		client.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "20"}}, nil
		})
		client.PrependWatchReactor("pods", clienttesting.DefaultWatchReactor(events, nil))
		serve(events)
		w := Recorded([]v1alpha1.ClaimHistory{{ObjectMeta: metav1.ObjectMeta{Name: "data"}}})
		err, gone := w.Replay(t.Context(), client.CoreV1().Pods(""), "10"), want == "too old"
		if (err == nil) != gone || (len(w.Unrecorded()) == 1) != gone || w.behind.Load() == gone {
			t.Errorf("a watch that is %s gave %v, and left %v to record", want, err, w.Unrecorded())
		}
	}
}

package compat

import (
	"context"
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/scheme"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/injection/clients/dynamicclient"
)

func TestACacheHasTheSelectedObjectsWhileItsGroupIsInstalled(t *testing.T) {
	labels := map[string]string{"watched": "true"}
	client := dynamicfake.NewSimpleDynamicClient(scheme.Scheme,
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "selected", Labels: labels}},
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "unlabelled"}},
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "other", Name: "selected", Labels: labels}},
	)
	ctx := injection.WithNamespaceScope(context.WithValue(t.Context(), dynamicclient.Key{}, client), "team")
	group := &Group{}
	c := NewCache[corev1.ConfigMap](group, corev1.SchemeGroupVersion.WithResource("configmaps"), "watched", func(metav1.Object) {})
	await := func(namespace, name string, wanted func(error) bool) {
		t.Helper()
		var last error
		err := wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, wait.ForeverTestTimeout, true, func(context.Context) (bool, error) {
			_, last = c.Get(types.NamespacedName{Namespace: namespace, Name: name})
			return wanted(last), nil
		})
		if err != nil {
			t.Fatalf("getting %s/%s: %v", namespace, name, last)
		}
	}
	notReady := func(err error) bool { return errors.Is(err, ErrNotReady) }

	await("team", "selected", notReady)
	for range 2 {
		group.set(ctx, true)
		await("team", "selected", func(err error) bool { return err == nil })
		await("team", "unlabelled", apierrors.IsNotFound)
		await("other", "selected", apierrors.IsNotFound)
		group.set(ctx, false)
		await("team", "selected", notReady)
	}
}

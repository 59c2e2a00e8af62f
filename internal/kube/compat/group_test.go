package compat_test

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/system"

	"weft.dev/weft/internal/kube/compat"
)

// settings stands for Knative's watcher, which gives the default at the start and after a deletion.
type settings struct {
	configmap.ManualWatcher
	absent corev1.ConfigMap
}

func (s *settings) WatchWithDefault(absent corev1.ConfigMap, observers ...configmap.Observer) {
	s.absent = absent
	s.Watch(absent.Name, observers...)
}

func TestAGroupIsInstalledWhileItsConfigMapExists(t *testing.T) {
	const namespace = "weft-system"
	t.Setenv(system.NamespaceEnvKey, namespace)
	watcher, started := &settings{ManualWatcher: configmap.ManualWatcher{Namespace: namespace}}, make(chan context.Context)
	group := compat.Watch(t.Context(), watcher, "managedjob")
	group.WhileInstalled(func(ctx context.Context) { started <- ctx })
	marker := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "compat-managedjob", UID: "uid"}}

	watcher.OnChange(&watcher.absent)
	for range 2 {
		if group.Installed() {
			t.Fatal("installed without the ConfigMap")
		}
		watcher.OnChange(marker)
		if !group.Installed() {
			t.Fatal("not installed with the ConfigMap")
		}
		ctx := <-started
		if watcher.OnChange(marker); ctx.Err() != nil {
			t.Fatal("an update ended the installation")
		}
		if watcher.OnChange(&watcher.absent); ctx.Err() == nil {
			t.Fatal("the installation outlived the ConfigMap")
		}
	}
}

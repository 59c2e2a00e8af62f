package apiserver

import (
	"context"
	"testing"

	filtered "github.com/tektoncd/pipeline/pkg/client/injection/informers/factory/filtered"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"knative.dev/pkg/configmap/informer"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/logging"
	knative "knative.dev/pkg/reconciler"
	"knative.dev/pkg/system"

	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/reconciler/exithandler"
)

func TestTheOldFinalizerStaysUntilItsFolderIsInstalled(t *testing.T) {
	needPrograms(t)
	w := newNamespace(t)
	t.Setenv(system.NamespaceEnvKey, w.namespace)
	w.create(`
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: ` + runName + `, finalizers: [exithandler-finalizer]}
spec:
  customRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: ExitHandler, name: clean-up}`)

	ctx, cancel := context.WithCancel(logging.WithLogger(t.Context(), zap.NewNop().Sugar()))
	defer cancel()
	ctx = injection.WithNamespaceScope(filtered.WithSelectors(ctx, weft.RunLabel), w.namespace)
	ctx, informers := injection.Default.SetupInformers(ctx, rest.CopyConfig(controllerConfig))
	watcher := informer.NewInformedWatcher(w.kube, w.namespace)
	impl := exithandler.NewController(ctx, watcher)
	w.must(watcher.Start(ctx.Done()))
	w.must(controller.StartInformers(ctx.Done(), informers...))

	w.must(impl.Reconciler.(knative.LeaderAware).Promote(knative.UniversalBucket(), func(knative.Bucket, types.NamespacedName) {}))
	if err := impl.Reconciler.Reconcile(ctx, w.namespace+"/"+runName); !controller.IsSkipKey(err) || len(w.run().Finalizers) != 1 {
		t.Fatalf("with no folder installed, the pass gave %v and left the finalizers %v", err, w.run().Finalizers)
	}

	go func() { _ = impl.Run(ctx) }() // it ends with the test
	w.eventually("the first events to be skipped", func() bool { return impl.WorkQueue().Len() == 0 })
	marker := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "compat-kfp-tekton"}}
	_, err := w.kube.CoreV1().ConfigMaps(w.namespace).Create(ctx, marker, metav1.CreateOptions{})
	w.must(err)
	w.eventually("the finalizer to be released", func() bool { return len(w.run().Finalizers) == 0 })
}

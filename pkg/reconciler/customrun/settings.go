package customrun

import (
	"context"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/wait"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/internal/kube"
)

// watchSettings returns a function that gives the settings of a new run on this cluster.
func watchSettings(ctx context.Context, watcher configmap.Watcher) func() config.Settings {
	logger := logging.FromContext(ctx)
	latest := config.Watch(watcher, logger, all.Kinds.Settings...)
	var isOpenShift bool
	// It fails only when the controller is stopping.
	_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (done bool, err error) {
		if isOpenShift, err = kube.IsOpenShift(ctx, kubeclient.Get(ctx).CoreV1().RESTClient()); err != nil {
			logger.Warnw("Waiting for the API server", zap.Error(err))
		}
		return err == nil, nil
	})
	if isOpenShift {
		return func() config.Settings { return latest().ForOpenShift() }
	}
	return latest
}

package remote

import (
	"context"
	"sync"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/logging"
)

// quietWithoutOCM says once that OCM's CRDs are missing, where the informers would log an error at every try.
// That is no fault: 'ko apply -R' installs config/compat/ocm on any cluster.
func quietWithoutOCM(otherwise cache.WatchErrorHandlerWithContext) cache.WatchErrorHandlerWithContext {
	var said sync.Once
	return func(ctx context.Context, reflector *cache.Reflector, err error) {
		if !apierrors.IsNotFound(err) {
			otherwise(ctx, reflector, err)
			return
		}
		said.Do(func() {
			logging.FromContext(ctx).Infow("This cluster is no OCM hub; Weft serves other clusters once it is", zap.Error(err))
		})
	}
}

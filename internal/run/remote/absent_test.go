package remote

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/logging"
	workv1 "open-cluster-management.io/api/work/v1"
)

func TestMissingOCMIsLoggedOnce(t *testing.T) {
	core, logged := observer.New(zap.InfoLevel)
	ctx := logging.WithLogger(t.Context(), zap.New(core).Sugar())
	var passedOn []error
	handle := quietWithoutOCM(func(_ context.Context, _ *cache.Reflector, err error) { passedOn = append(passedOn, err) })

	works := workv1.Resource("manifestworks")
	missing, forbidden := fmt.Errorf("failed to list: %w", apierrors.NewNotFound(works, "")), apierrors.NewForbidden(works, "", errors.New("no role"))
	for _, err := range []error{missing, missing, forbidden, missing} {
		handle(ctx, nil, err)
	}
	if logged.Len() != 1 || len(passedOn) != 1 || !apierrors.IsForbidden(passedOn[0]) {
		t.Errorf("logged %v and passed on %v; want one line, and only the refusal", logged.All(), passedOn)
	}
}

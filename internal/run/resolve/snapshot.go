package resolve

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
)

// snapshot reads a definition that the run can do without.
func (r Resolver) snapshot(ctx context.Context, namespace, kind, name string) ([]byte, error) {
	if _, known := resources[kind]; !known || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return json.Marshal(compile.Definition{Unreadable: !known})
	}
	found, err := r.definition(ctx, namespace, plan.Question{Kind: kind, Name: name})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return json.Marshal(compile.Definition{Unreadable: apierrors.IsForbidden(err)})
	}
	return found, err
}

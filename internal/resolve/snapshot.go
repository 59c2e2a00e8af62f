package resolve

import (
	"context"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/plan"
)

func (r Resolver) pipelineSnapshot(ctx context.Context, namespace, name string) ([]byte, error) {
	if len(validation.IsDNS1123Subdomain(name)) == 0 {
		if found, err := r.definition(ctx, namespace, plan.Question{Kind: compile.KindPipeline, Name: name}); !apierrors.IsNotFound(err) {
			return found, err
		}
	}
	return json.Marshal(compile.Definition{})
}

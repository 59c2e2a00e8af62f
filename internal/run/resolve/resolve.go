// Package resolve reads what a plan depends on from the cluster. Each thing is read once a run, so it reads live.
package resolve

import (
	"context"
	"encoding/json"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/keptn"
	"weft.dev/weft/internal/kind/kfp/executor"
	"weft.dev/weft/internal/kind/kfptekton/anysequencer"
	"weft.dev/weft/internal/kind/kfptekton/kfptask"
	"weft.dev/weft/internal/run/journal"
	keptnv1 "weft.dev/weft/pkg/apis/keptn/v1"
)

// Resolver reads definitions and parents.
type Resolver struct {
	Tekton versioned.Interface
	// Dynamic reads a definition as it is stored, so that the compiler sees a field that a typed client would drop.
	Dynamic  dynamic.Interface
	Settings func() config.Settings
	Journals func(namespace string) journal.Store
	// Placements is nil outside the controller.
	Placements Placements
}

// Answer gives the JSON that answers a question, or the API server's error.
func (r Resolver) Answer(ctx context.Context, run *v1beta1.CustomRun, question plan.Question) ([]byte, error) {
	if kind, ok := compile.SnapshotKind(question); ok {
		return r.snapshot(ctx, run.Namespace, kind, question.Name)
	}
	switch question.Kind {
	case compile.KindConfigMapDigest:
		return encoded(r.configMapDigest(ctx, run.Namespace, compile.ConfigMapKeysOf(question)))
	case compile.KindImageDigest:
		return r.imageDigest(ctx, run, question)
	case compile.KindParent:
		return encoded(r.parent(ctx, run))
	case compile.KindImage:
		return r.image(ctx, run.Namespace, compile.ImageOf(question))
	case kfptask.KindScope, kfptask.KindSibling, kfptask.KindOutputs:
		return r.kfpAnswer(ctx, run, question)
	case executor.KindTakeover:
		return r.takeOver(ctx, run, question)
	case anysequencer.KindVerdict:
		return r.verdict(ctx, run, question)
	default:
		return r.named(ctx, run, question)
	}
}

// named answers the questions that hold an object's name.
func (r Resolver) named(ctx context.Context, run *v1beta1.CustomRun, question plan.Question) ([]byte, error) {
	if len(validation.IsDNS1123Subdomain(question.Name)) > 0 {
		return nil, apierrors.NewBadRequest("that is not an object's name; use lower-case letters, digits, '-' and '.'")
	}
	switch question.Kind {
	case compile.KindRun:
		return encoded(r.runNamed(ctx, run, question.Name))
	case compile.KindResumeKey:
		return encoded(r.runWithKey(ctx, run, question.Name))
	case compile.KindClaim:
		return encoded(r.claim(ctx, run.Namespace, question.Name))
	case compile.KindPlacement:
		return r.placement(run.Namespace, question.Name)
	case keptnv1.Kind:
		return r.keptnDefinition(ctx, run.Namespace, question)
	case keptn.KindConfigMap, keptn.KindSharedConfigMap:
		return r.keptnCode(ctx, run.Namespace, question)
	default:
		return r.definition(ctx, run.Namespace, question)
	}
}

func encoded[T compile.Identity | compile.Claim | compile.Digest](found T, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return json.Marshal(found)
}

// Package admission is Weft's webhook. It validates Graphs and RunConfigurations, and sets an Approval's approver.
//
// The validation is done in a mutating webhook, because those run before the API server checks the schema. The author of an
// invalid Graph therefore gets the compiler's message, which suggests a fix, and not the schema's.
package admission

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/webhook"
	"knative.dev/pkg/webhook/resourcesemantics"
	"knative.dev/pkg/webhook/resourcesemantics/defaulting"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/kind/graph"
	"weft.dev/weft/internal/trigger"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// NewController returns the admission controller.
func NewController(ctx context.Context, _ configmap.Watcher) *controller.Impl {
	version := v1alpha1.SchemeGroupVersion
	// A Graph has a callback and no type, so that nothing decodes it before the compiler does.
	return defaulting.NewAdmissionController(ctx, "webhook.weft.dev", "/admit",
		map[schema.GroupVersionKind]resourcesemantics.GenericCRD{version.WithKind("Approval"): &v1alpha1.Approval{}},
		nil, true,
		map[schema.GroupVersionKind]defaulting.Callback{
			version.WithKind(compile.KindGraph): defaulting.NewCallback(checkGraph, webhook.Create, webhook.Update),

			version.WithKind(v1alpha1.KindRunConfiguration): defaulting.NewCallback(checkRunConfiguration, webhook.Create, webhook.Update),
		},
	)
}

func checkGraph(_ context.Context, object *unstructured.Unstructured) error {
	spec, err := json.Marshal(object.Object["spec"])
	if err != nil {
		return err
	}
	if problems := graph.Check(spec); len(problems) > 0 {
		return errors.New(problems.Outcome(fmt.Sprintf("Graph %q", object.GetName())).Message)
	}
	return nil
}

func checkRunConfiguration(_ context.Context, object *unstructured.Unstructured) error {
	subject := fmt.Sprintf("RunConfiguration %q", object.GetName())
	if err := trigger.CheckName(object.GetName()); err != nil {
		return fmt.Errorf("%s is invalid: metadata.name: %w", subject, err)
	}
	spec, err := json.Marshal(object.Object["spec"])
	if err != nil {
		return err
	}
	if problems := trigger.Check(object.GetName(), spec); len(problems) > 0 {
		return errors.New(problems.Outcome(subject).Message)
	}
	return nil
}

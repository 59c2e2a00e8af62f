package compile

import (
	"context"
	"strings"

	tektonconfig "github.com/tektoncd/pipeline/pkg/apis/config"
	"knative.dev/pkg/apis"
)

// TektonContext allows every gated feature: the cluster's own flags apply when a child is created.
func TektonContext() context.Context {
	settings := tektonconfig.FromContextOrDefaults(context.Background())
	flags := settings.FeatureFlags
	flags.EnableAPIFields = tektonconfig.AlphaAPIFields
	flags.EnableParamEnum, flags.EnableCELInWhenExpression, flags.EnableArtifacts, flags.EnableConciseResolverSyntax = true, true, true, true
	return tektonconfig.ToContext(context.Background(), settings)
}

// TektonProblems relays the findings of Tekton's own validation.
func TektonProblems(err *apis.FieldError) Problems {
	var problems Problems
	for _, one := range err.Filter(apis.ErrorLevel).WrappedErrors() {
		problems = append(problems, Problem{Field: strings.Join(one.Paths, ", "), Message: strings.TrimSuffix(one.Message+"; "+one.Details, "; ")})
	}
	return problems
}

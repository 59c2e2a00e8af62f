package graph

import (
	"slices"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
)

// configMapReferences returns each $(configMaps.NAME.KEY) in a param's default.
func configMapReferences(param tektonv1.ParamSpec) []expr.Reference {
	if param.Default == nil {
		return nil
	}
	return slices.DeleteFunc(expr.ReferencesIn(treeOf(param.Default)), func(r expr.Reference) bool { return r.Part(0) != compile.ConfigMapsVariable })
}

func configMapRequest(r expr.Reference) plan.Request {
	return compile.ConfigMapValueLookup.Request(compile.ConfigMapKeys{Name: r.Part(1), Keys: []string{r.Part(2)}})
}

// withConfigMaps reads the keys that the defaults of the params which were not passed refer to.
func withConfigMaps(def *definition, call call, then func(call) plan.Body) plan.Body {
	var requests []plan.Request
	for _, param := range def.Params {
		if _, passed := call.params[param.Name]; !passed {
			for _, r := range configMapReferences(param) {
				requests = append(requests, configMapRequest(r))
			}
		}
	}
	if len(requests) == 0 {
		return then(call)
	}
	return plan.Lookup{Requests: requests, Then: func(answers [][]byte) plan.Body {
		call := call
		call.configMaps = map[plan.Request]string{}
		for i, request := range requests {
			text, err := compile.ConfigMapValueLookup.Decode(answers[i])
			if err != nil {
				text = standIn // a preview has no answer
			}
			call.configMaps[request] = text
		}
		return then(call)
	}}
}

func checkConfigMapReference(s site, r expr.Reference) {
	switch {
	case !s.inDefault:
		s.report("%s works only in a param's default; declare a param, and use that", r.Source)
	case len(r.Path) != 3 || len(validation.IsDNS1123Subdomain(r.Part(1))) > 0 || len(validation.IsConfigMapKey(r.Part(2))) > 0:
		s.report("%s: write $(configMaps.NAME.KEY), with a name or a key that has dots as in $(configMaps.NAME['app.properties'])", r.Source)
	}
}

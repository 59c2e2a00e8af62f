package graph

import (
	"strings"

	"github.com/google/cel-go/cel"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

func (c *checker) checkFanOut(t *task, s site) {
	s.at("parallelism").atLeast(t.Parallelism, 0)
	if t.Parallelism != nil && !t.fansOut() && !t.runsGraph() {
		s.at("parallelism").report("has no effect here; add forEach or matrix, or remove it")
	}
	if !t.fansOut() && (t.Tolerate != nil || t.StopWhen != "") {
		s.report("tolerate and stopWhen are about iterations; add forEach or matrix, or remove them")
	}
	if t.Tolerate != nil {
		const hundred = 100
		n, err := intstr.GetScaledValueFromIntOrPercent(t.Tolerate, hundred, false)
		if err != nil || n < 0 || t.Tolerate.Type == intstr.String && n > hundred {
			s.at("tolerate").report("got %q; write a count such as 3, or a share such as 10%%", t.Tolerate.String())
		}
	}
	switch {
	case t.ForEach != nil && t.Matrix != nil:
		s.report("forEach and matrix are set together; keep one, and nest the other in a graphSpec")
	case t.ForEach != nil:
		c.checkForEach(t.ForEach, s.at("forEach"))
	case t.Matrix != nil:
		c.checkMatrix(t, s.at("matrix"))
	}
}

func (c *checker) checkForEach(each *v1alpha1.ForEach, s site) {
	keyed := s.at("key")
	keyed.hasItem = true
	c.checkText(keyed, each.Key)

	valid := s.checkExactlyOne(map[string]bool{"items": each.Items != nil, "cel": each.CEL != "", "range": each.Range != nil, "placement": each.Placement != ""})
	switch {
	case !valid:
	case each.Placement != "":
		c.checkTargetName(s.at("placement"), each.Placement)
	case each.CEL != "":
		c.checkCEL(s.at("cel"), each.CEL, cel.ListType(cel.DynType), nil)
	case each.Items != nil:
		items := treeOf(each.Items)
		c.checkReferences(s.at("items"), items)
		if len(expr.ReferencesIn(items)) == 0 {
			if _, err := asList(items); err != nil {
				s.at("items").report("%v", err)
			}
		}
	case each.Range.To == nil:
		s.at("range.to").report("missing; give the last number")
	default:
		bounds := treeOf(each.Range)
		c.checkReferences(s.at("range"), bounds)
		if len(expr.ReferencesIn(bounds)) == 0 {
			if _, err := rangeOf(bounds); err != nil {
				s.at("range").report("%v", err)
			}
		}
	}
}

func (c *checker) checkMatrix(t *task, s site) {
	paramName := func(p tektonv1.Param) string { return p.Name }
	s.unique("params", namesOf(t.Matrix.Params, paramName))
	for i, param := range t.Matrix.Params {
		at := s.at("params[%d].value", i)
		if param.Value.Type != tektonv1.ParamTypeArray && !strings.Contains(param.Value.StringVal, "$(") {
			at.report("is not a list; write one, or a reference to an array")
			continue
		}
		c.checkReferences(at, treeOf(param.Value))
	}
	for i, include := range t.Matrix.Include {
		s.at("include[%d]", i).unique("params", namesOf(include.Params, paramName))
		for j, param := range include.Params {
			at := s.at("include[%d].params[%d].value", i, j)
			if param.Value.Type != tektonv1.ParamTypeString {
				at.report("is not text; an included combination takes one value for each param")
			}
			c.checkText(at, param.Value.StringVal)
		}
	}
	inMatrix := t.Matrix.GetAllParams().ExtractNames()
	for _, param := range t.Params {
		if inMatrix.Has(param.Name) {
			s.report("%q is in both matrix and params; keep one", param.Name)
		}
	}
}

package pipelineloop

import (
	"slices"
	"strconv"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfptekton/kfptask/execution"
)

// dag gives the KFPTask whose items a loop with the param type: DAG counts through.
func (l *loop) dag() (execution.ID, bool) {
	kind, _ := find(l.params, "type")
	parent, _ := find(l.params, execution.ParamParent)
	id, err := execution.Parse(parent.StringVal)
	return id, err == nil && kind.StringVal == "DAG" && l.spec.IterateParam == ""
}

// withinDAG drops the one item that the range from 0 to 0 gives a DAG that has none.
func (l *loop) withinDAG(items []plan.Value) []plan.Value {
	if id, isDAG := l.dag(); isDAG && id.Empty {
		return nil
	}
	return items
}

// scoped gives an iteration of a DAG an execution ID of its own.
func (l *loop) scoped(params tektonv1.Params, item plan.Value) tektonv1.Params {
	id, isDAG := l.dag()
	index, err := strconv.Atoi(item.Text)
	if at := slices.IndexFunc(params, func(param tektonv1.Param) bool { return param.Name == execution.ParamParent }); isDAG && err == nil && at >= 0 {
		params[at].Value.StringVal = id.At(index).String()
	}
	return params
}

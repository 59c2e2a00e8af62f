package pipelineloop

import (
	"slices"
	"strconv"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfptekton/kfptask/execution"
)

// dagID returns the ID of the KFPTask whose items the loop iterates over, if the loop has the param type: DAG.
func (l *loop) dagID() (execution.ID, bool) {
	kind, _ := findParam(l.params, "type")
	parent, _ := findParam(l.params, execution.ParamParent)
	id, err := execution.Parse(parent.StringVal)
	return id, err == nil && kind.StringVal == "DAG" && l.spec.IterateParam == ""
}

// dropIfEmptyDAG returns no items if the DAG has none. Its range is then from 0 to 0, which would otherwise run one iteration.
func (l *loop) dropIfEmptyDAG(items []plan.Value) []plan.Value {
	if id, isDAG := l.dagID(); isDAG && id.Empty {
		return nil
	}
	return items
}

// withIterationID replaces the DAG's execution ID in params with that of one iteration.
func (l *loop) withIterationID(params tektonv1.Params, item plan.Value) tektonv1.Params {
	id, isDAG := l.dagID()
	index, err := strconv.Atoi(item.Text)
	if at := slices.IndexFunc(params, func(param tektonv1.Param) bool { return param.Name == execution.ParamParent }); isDAG && err == nil && at >= 0 {
		params[at].Value.StringVal = id.At(index).String()
	}
	return params
}

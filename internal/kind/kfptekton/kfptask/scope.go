package kfptask

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/runclaim"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp"
	"weft.dev/weft/internal/kind/kfp/executor"
	"weft.dev/weft/internal/kind/kfp/ir"
)

// Node names the only node of a KFPTask's plan. Its outcome, in the journal, contains a container's outputs or a DAG's Scope.
const Node = "task"

const resultScope = "scope"

// Scope contains what a DAG passes to its tasks.
type Scope struct {
	Job        Job                   `json:"job"`
	Parameters map[string]plan.Value `json:"parameters,omitempty"`
	Artifacts  map[string]plan.Value `json:"artifacts,omitempty"`
	// Skipped is set if the condition of this DAG, or of an enclosing one, is false.
	Skipped bool `json:"skipped,omitempty"`
	// Items is set if the DAG is a loop.
	Items []plan.Value `json:"items,omitempty"`
}

// Job is what all the tasks under one ROOT_DAG share.
type Job struct {
	Name    string    `json:"name"`
	UID     string    `json:"uid"`
	Created time.Time `json:"created"`
	// Storage is the artifact root, or empty for a volume.
	Storage string `json:"storage,omitempty"`
	// Owner is the ROOT_DAG's run.
	Owner compile.Identity `json:"owner"`
	// Cleanup is set in an exit task's scope, and in those nested in it.
	Cleanup bool `json:"cleanup,omitempty"`
	// Retry is the policy of the nearest DAG that has one.
	Retry *ir.Retry `json:"retry,omitempty"`
	// Taken names the claims that Owner took over from the run that it resumes.
	Taken runclaim.Taken `json:"taken,omitempty"`
}

func (s Scope) inputs() executor.Inputs {
	inputs := executor.Inputs{Parameters: s.Parameters, Artifacts: s.Artifacts}
	if inputs.Parameters == nil {
		inputs.Parameters = map[string]plan.Value{}
	}
	if inputs.Artifacts == nil {
		inputs.Artifacts = map[string]plan.Value{}
	}
	return inputs
}

// bindScope returns a DAG's Scope, with the given inputs bound to its component.
func (j Job) bindScope(params *Params, given executor.Inputs) (Scope, error) {
	inputs, err := kfp.Bind(&params.Component, given)
	return Scope{Job: j, Parameters: inputs.Parameters, Artifacts: inputs.Artifacts}, err
}

// At returns the Scope of one iteration of the loop that params describe.
func (s Scope) At(params *Params, index int) (Scope, error) {
	if !params.IsLoop() || index >= len(s.Items) {
		return Scope{}, fmt.Errorf("it has no iteration %d; loop from 0 to its iteration-count", index)
	}
	return s.Job.bindScope(params, kfp.WithItem(&params.Task, s.inputs(), s.Items[index]))
}

func (s Scope) outcome() plan.Outcome {
	data, err := json.Marshal(s)
	var value plan.Value
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	if err != nil {
		return plan.Fail(plan.ReasonInternalError, "storing the DAG's inputs: %v", err)
	}
	return plan.Succeed(map[string]plan.Value{resultScope: value})
}

// ScopeIn reads the outcome of a DAG's Node.
func ScopeIn(outcome plan.Outcome) (scope Scope, err error) {
	value, present := outcome.Results[resultScope]
	if !present {
		return scope, errors.New("it holds no DAG")
	}
	err = json.Unmarshal([]byte(value.JSON()), &scope)
	return scope, err
}

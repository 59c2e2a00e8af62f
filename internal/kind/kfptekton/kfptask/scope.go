package kfptask

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp"
	"weft.dev/weft/internal/kind/kfp/executor"
	"weft.dev/weft/internal/kind/kfp/ir"
)

var (
	// ScopeLookup reads the DAG that an execution ID names.
	ScopeLookup = compile.Lookup[string, Scope]{Kind: "KFP DAG", Name: compile.AnyText}
	// SiblingLookup reads the outcome of another task of that DAG.
	SiblingLookup = compile.Lookup[Sibling, plan.Outcome]{Kind: "KFP task", Name: compile.Codec[Sibling]{
		Format: func(sibling Sibling) string { return sibling.DAG + " " + sibling.Task },
		Parse: func(name string) (sibling Sibling, _ error) {
			sibling.DAG, sibling.Task, _ = strings.Cut(name, " ")
			return sibling, nil
		},
	}}
	// OutputsLookup gives an outcome whose results are the outputs of a root DAG, as text.
	OutputsLookup = compile.Lookup[string, plan.Outcome]{Kind: "outputs of KFP DAG", Name: compile.AnyText}
)

// Sibling names a task in the DAG with an execution ID.
type Sibling struct{ DAG, Task string }

// Node is the one node of a KFPTask. Its outcome, in the journal, holds a container's outputs or a DAG's Scope.
const Node = "task"

const resultScope = "scope"

// Scope is what a DAG hands to its tasks.
type Scope struct {
	Job        Job                   `json:"job"`
	Parameters map[string]plan.Value `json:"parameters,omitempty"`
	Artifacts  map[string]plan.Value `json:"artifacts,omitempty"`
	// Skipped is set where the DAG's condition is false, or that of one around it.
	Skipped bool `json:"skipped,omitempty"`
	// Items are a loop's.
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
	// Cleanup is set only in the scopes beneath an exit task.
	Cleanup bool `json:"cleanup,omitempty"`
	// Retry is the policy of the nearest DAG that has one.
	Retry *ir.Retry `json:"retry,omitempty"`
	// Taken is what that run has of the claims of the one that it resumes.
	Taken executor.Taken `json:"taken,omitempty"`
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

// bound gives the scope in which a DAG runs on the inputs that it was passed.
func (j Job) bound(call *Call, given executor.Inputs) (Scope, error) {
	inputs, err := kfp.Bind(&call.Component, given)
	return Scope{Job: j, Parameters: inputs.Parameters, Artifacts: inputs.Artifacts}, err
}

// At gives the scope of one iteration of the loop that call opened.
func (s Scope) At(call *Call, index int) (Scope, error) {
	if !call.IsLoop() || index >= len(s.Items) {
		return Scope{}, fmt.Errorf("it has no iteration %d; loop from 0 to its iteration-count", index)
	}
	return s.Job.bound(call, kfp.WithItem(&call.Task, s.inputs(), s.Items[index]))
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

package kfptask

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/kind/kfp"
	"weft.dev/weft/internal/kind/kfp/ir"
	"weft.dev/weft/internal/kind/kfptekton/kfptask/execution"
)

// Type is the part that a KFPTask plays.
type Type string

// The types. A plain KFPTask has none.
const (
	RootDAG   Type = "ROOT_DAG"
	DAG       Type = "DAG"
	Container Type = "CONTAINER"
	Publisher Type = "DAG_PUB"
)

// Call is the params of a KFPTask, read.
type Call struct {
	Type Type
	// Parent is the ID of the enclosing DAG or, for a Publisher, of its own.
	Parent    string
	Task      ir.Task
	Component ir.Component

	pipeline, runID, index string
	container              *ir.Container
	pod                    *ir.Pod
	config                 runtimeConfig
}

// Read gives as much as it could read, beside any fault.
func Read(params tektonv1.Params) (*Call, error) {
	texts := map[string]string{}
	for _, param := range params {
		texts[param.Name] = children.FromTekton(param.Value).String()
	}
	c := &Call{
		Type: Type(texts["type"]), Parent: texts[execution.ParamParent],
		pipeline: texts["pipeline-name"], runID: texts["run-id"], index: texts["iteration-index"],
	}
	needed, known := fragmentsOf[c.Type]
	if !known {
		if _, inDAG := texts[execution.ParamParent]; !inDAG {
			return &Call{}, nil // a plain task may have a param of that name
		}
		return c, fmt.Errorf(`param "type" is %.40q; use %s, %s, %s or %s`, c.Type, RootDAG, DAG, Container, Publisher)
	}
	var old oldFields
	err := errors.Join(
		decode(texts, "task", &c.Task, &old.task), decode(texts, "component", &c.Component, &old.component),
		decode(texts, "container", &c.container), decode(texts, "kubernetes-config", &c.pod), decode(texts, "runtime-config", &c.config),
	)
	if err != nil {
		return c, err
	}
	old.upgrade(c)
	for _, name := range needed {
		if texts[name] == "" {
			return c, fmt.Errorf("param %q is missing; a task of type %s needs it", name, c.Type)
		}
	}
	return c, c.check()
}

var fragmentsOf = map[Type][]string{
	RootDAG:   {"component"},
	DAG:       {execution.ParamParent, "component", "task"},
	Container: {execution.ParamParent, "component", "task", "container"},
	Publisher: {execution.ParamParent},
}

func decode(texts map[string]string, name string, targets ...any) error {
	if texts[name] == "" {
		return nil
	}
	for _, target := range targets {
		if err := json.Unmarshal([]byte(texts[name]), target); err != nil {
			return fmt.Errorf("param %q: %w; compile the pipeline again", name, err)
		}
	}
	return nil
}

func (c *Call) check() error {
	if _, err := execution.Parse(c.Parent); err != nil && c.Type != RootDAG {
		return fmt.Errorf("param %q is %.100q: %w", execution.ParamParent, c.Parent, err)
	}
	switch {
	case c.index != "" && c.index != "-1":
		return fmt.Errorf(`param "iteration-index" is %.20q; leave it empty, as a PipelineLoop with type: DAG gives each iteration its own %s`, c.index, execution.ParamParent)
	case c.opensDAG() && c.Component.DAG == nil:
		return fmt.Errorf(`param "component" has no dag; use type %s for an executor`, Container)
	case c.Type == Container && (c.container == nil || c.Component.DAG != nil):
		return fmt.Errorf(`params "component" and "container" do not describe a container; use type %s for a DAG`, DAG)
	case c.Type != DAG && c.IsLoop():
		return fmt.Errorf(`param "task" has an iterator; only a task of type %s can loop`, DAG)
	default:
		return nil
	}
}

func (c *Call) opensDAG() bool { return c.Type == RootDAG || c.Type == DAG }

// IsLoop reports whether the task has an iterator.
func (c *Call) IsLoop() bool { return cmp.Or(c.Task.ParameterIterator, c.Task.ArtifactIterator) != nil }

// HasOutputs reports whether the component declares any.
func (c *Call) HasOutputs() bool {
	return len(c.Component.Outputs.Parameters)+len(c.Component.Outputs.Artifacts) > 0
}

// Producers names the siblings whose data the task takes. Mere order is left to the pipeline's runAfter.
func (c *Call) Producers() []string {
	task := c.Task
	task.After = nil
	return kfp.Dependencies(&task, c.pod)
}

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

// Type is a KFPTask's role, from its param "type".
type Type string

// The types. A plain KFPTask has none.
const (
	RootDAG   Type = "ROOT_DAG"
	DAG       Type = "DAG"
	Container Type = "CONTAINER"
	Publisher Type = "DAG_PUB"
)

// Params are the parsed params of a KFPTask.
type Params struct {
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

// Read parses a KFPTask's params. On an error, it also returns those that it could parse.
func Read(params tektonv1.Params) (*Params, error) {
	texts := map[string]string{}
	for _, param := range params {
		texts[param.Name] = children.FromTekton(param.Value).String()
	}
	p := &Params{
		Type: Type(texts["type"]), Parent: texts[execution.ParamParent],
		pipeline: texts["pipeline-name"], runID: texts["run-id"], index: texts["iteration-index"],
	}
	needed, known := requiredParams[p.Type]
	if !known {
		if _, inDAG := texts[execution.ParamParent]; !inDAG {
			return &Params{}, nil // a plain task may have its own param named "type"
		}
		return p, fmt.Errorf(`param "type" is %.40q; use %s, %s, %s or %s`, p.Type, RootDAG, DAG, Container, Publisher)
	}
	var old oldFields
	err := errors.Join(
		decode(texts, "task", &p.Task, &old.task), decode(texts, "component", &p.Component, &old.component),
		decode(texts, "container", &p.container), decode(texts, "kubernetes-config", &p.pod), decode(texts, "runtime-config", &p.config),
	)
	if err != nil {
		return p, err
	}
	old.upgrade(p)
	for _, name := range needed {
		if texts[name] == "" {
			return p, fmt.Errorf("param %q is missing; a task of type %s needs it", name, p.Type)
		}
	}
	return p, p.check()
}

var requiredParams = map[Type][]string{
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

func (p *Params) check() error {
	if _, err := execution.Parse(p.Parent); err != nil && p.Type != RootDAG {
		return fmt.Errorf("param %q is %.100q: %w", execution.ParamParent, p.Parent, err)
	}
	switch {
	case p.index != "" && p.index != "-1":
		return fmt.Errorf(`param "iteration-index" is %.20q; leave it empty, as a PipelineLoop with type: DAG gives each iteration its own %s`, p.index, execution.ParamParent)
	case p.opensDAG() && p.Component.DAG == nil:
		return fmt.Errorf(`param "component" has no dag; use type %s for an executor`, Container)
	case p.Type == Container && (p.container == nil || p.Component.DAG != nil):
		return fmt.Errorf(`params "component" and "container" do not describe a container; use type %s for a DAG`, DAG)
	case p.Type != DAG && p.IsLoop():
		return fmt.Errorf(`param "task" has an iterator; only a task of type %s can loop`, DAG)
	default:
		return nil
	}
}

func (p *Params) opensDAG() bool { return p.Type == RootDAG || p.Type == DAG }

// IsLoop reports whether the task has an iterator.
func (p *Params) IsLoop() bool {
	return cmp.Or(p.Task.ParameterIterator, p.Task.ArtifactIterator) != nil
}

// HasOutputs reports whether the component declares any.
func (p *Params) HasOutputs() bool {
	return len(p.Component.Outputs.Parameters)+len(p.Component.Outputs.Artifacts) > 0
}

// Producers returns the siblings whose outputs the task reads. Dependencies that only set the order are left to the pipeline's runAfter.
func (p *Params) Producers() []string {
	task := p.Task
	task.After = nil
	return kfp.Dependencies(&task, p.pod)
}

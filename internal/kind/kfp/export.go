package kfp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/hashicorp/go-bexpr"

	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/ir"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// This file makes an inner task's artifact a result of the run. Each DAG around the task gains an output for it.

// export is a parsed v1alpha1.ExportedArtifact.
type export struct {
	name, task, artifact string
	index                int
	// filter may be nil.
	filter *bexpr.Evaluator
}

var exportPattern = regexp.MustCompile(`^([^:\[\]]+):([^:\[\]]+)(?::(\d{0,6}))?(?:\[(.+)\])?$`)

// CheckExport returns the error of an exported artifact's path.
func CheckExport(written v1alpha1.ExportedArtifact) error {
	_, err := parseExport(written)
	return err
}

func parseExport(written v1alpha1.ExportedArtifact) (e export, err error) {
	// The filter's parser backtracks, so its steps are bounded too.
	const maxBytes, maxSteps = 1024, 200_000
	parts := exportPattern.FindStringSubmatch(written.Path)
	if parts == nil || len(written.Path) > maxBytes {
		return e, fmt.Errorf("%.100q is not a path; write TASK:ARTIFACT, and perhaps :INDEX and [FILTER], in at most %d bytes", written.Path, maxBytes)
	}
	e = export{name: written.Name, task: parts[1], artifact: parts[2]}
	if e.index, err = strconv.Atoi(cmp.Or(parts[3], "0")); err != nil || parts[4] == "" {
		return e, err
	}
	if e.filter, err = bexpr.CreateEvaluator(parts[4], bexpr.WithMaxExpressions(maxSteps)); err != nil {
		return e, fmt.Errorf("the filter %q: %w; write one such as pushed == 1", parts[4], err)
	}
	return e, nil
}

// addExports reads the run's annotation, and adds each of its artifacts to the root's outputs.
func (p *pipeline) addExports(annotation string) error {
	var written []v1alpha1.ExportedArtifact
	if problems := strict.Decode([]byte(cmp.Or(annotation, "[]")), &written); len(problems) > 0 {
		return errors.New(problems.String())
	}
	for _, artifact := range written {
		e, err := parseExport(artifact)
		if err == nil {
			err = p.addExport(e)
		}
		if err != nil {
			return fmt.Errorf("artifact %q: %w", artifact.Name, err)
		}
	}
	return nil
}

func (p *pipeline) addExport(e export) error {
	if _, taken := selectorsOf(p.Root.DAG)[e.name]; taken {
		return errors.New("the pipeline has an output of that name; choose another")
	}
	finder := taskFinder{pipeline: p, name: e.task, found: map[*ir.Component][][]string{}, seen: map[string]bool{}}
	paths := finder.pathsIn(&p.Root)
	switch {
	case len(paths) == 0:
		return fmt.Errorf("the pipeline has no task %q; %s", e.task, strict.Suggest(e.task, slices.Sorted(maps.Keys(finder.seen))))
	case len(paths) > 1:
		return fmt.Errorf("more than one task is called %q; give one a display name of its own", e.task)
	}
	component, output := &p.Root, e.name
	for depth, name := range paths[0] {
		task, inner := component.DAG.Tasks[name], "export:"+e.name
		if iteratorOf(task) != nil {
			return fmt.Errorf("task %q is in a loop; collect its artifacts in a task after the loop, and name that", e.task)
		}
		if depth == len(paths[0])-1 {
			inner = e.artifact
		}
		if component.DAG.Outputs.Artifacts == nil {
			component.DAG.Outputs.Artifacts = map[string]ir.ArtifactOutput{}
		}
		component.DAG.Outputs.Artifacts[output] = ir.ArtifactOutput{Selectors: []ir.Selector{{Task: name, OutputKey: ir.OutputKey{Artifact: inner}}}}
		component, output = p.Components[task.Component.Name], inner
	}
	if _, declared := component.Outputs.Artifacts[e.artifact]; !declared {
		return fmt.Errorf("task %q has no output artifact %q; %s", e.task, e.artifact, strict.Suggest(e.artifact, slices.Sorted(maps.Keys(component.Outputs.Artifacts))))
	}
	p.exports = append(p.exports, e)
	return nil
}

// taskFinder finds a task by its key or its display name.
type taskFinder struct {
	*pipeline
	name  string
	found map[*ir.Component][][]string
	seen  map[string]bool
}

// pathsIn returns the keys that lead to each match in a component. It stops at two, which is one too many.
func (f taskFinder) pathsIn(component *ir.Component) [][]string {
	paths, known := f.found[component]
	if known || component.DAG == nil {
		return paths
	}
	for key, task := range component.DAG.Tasks {
		if f.seen[cmp.Or(task.Info.Name, key)] = true; key == f.name || task.Info.Name == f.name {
			paths = append(paths, []string{key})
		}
		for _, inner := range f.pathsIn(f.Components[task.Component.Name]) {
			paths = append(paths, slices.Concat([]string{key}, inner))
		}
	}
	f.found[component] = paths[:min(len(paths), 2)]
	return f.found[component]
}

// withExports replaces each exported list of artifacts by the URI of the one that it names. It leaves out one that its filter rejects.
func (p *pipeline) withExports(outcome plan.Outcome) plan.Outcome {
	for _, e := range p.exports {
		artifacts := outcome.Results[e.name].Items
		delete(outcome.Results, e.name)
		if e.index < len(artifacts) && e.accepts(artifacts[e.index]) {
			outcome.Results[e.name] = artifacts[e.index].Fields["uri"]
		}
	}
	return outcome
}

// accepts is false if the filter names a property that the metadata lacks, as in kfp-operator.
func (e export) accepts(artifact plan.Value) (accepted bool) {
	if e.filter == nil {
		return true
	}
	// The library panics where it matches a pattern against a null.
	defer func() { accepted = recover() == nil && accepted }()
	var metadata map[string]any
	if json.Unmarshal([]byte(artifact.Fields["metadata"].JSON()), &metadata) != nil {
		return false
	}
	matches, err := e.filter.Evaluate(metadata)
	return matches && err == nil
}

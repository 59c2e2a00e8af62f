// Package pipelineloop compiles kfp-tekton's PipelineLoop, one PipelineRun for each item, and its BreakTask.
package pipelineloop

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"knative.dev/pkg/kmap"
	"knative.dev/pkg/kmeta"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfptekton/subpipeline"
	kfptekton "weft.dev/weft/pkg/apis/kfptekton/v1alpha1"
)

// loop is one attempt of a run.
type loop struct {
	spec     kfptekton.PipelineLoopSpec
	template subpipeline.Template
	params   tektonv1.Params
	items    []plan.Value
	exits    exits
	// budget is how many more loops may nest inside this one.
	budget int
}

// CompileBreak compiles a BreakTask. What ends the loop is the name of its pipeline task.
func CompileBreak(*compile.Source) func(plan.Tries) plan.Body {
	return func(plan.Tries) plan.Body { return plan.Succeed(nil) }
}

// Check lists the faults of a spec.
func Check(data []byte) compile.Problems {
	var spec kfptekton.PipelineLoopSpec
	if problems := subpipeline.Decode(data, &spec); len(problems) > 0 {
		return problems
	}
	return check(spec)
}

// Claims names the PersistentVolumeClaims of a spec's own workspaces.
func Claims(data []byte) []string {
	var spec kfptekton.PipelineLoopSpec
	if problems := subpipeline.Decode(data, &spec); len(problems) > 0 {
		return nil
	}
	return children.ClaimNames(spec.Workspaces)
}

func check(spec kfptekton.PipelineLoopSpec) compile.Problems {
	problems := subpipeline.Check(spec.Body)
	if spec.Parallelism < 0 {
		problems = append(problems, compile.Problem{Field: "parallelism", Message: "it is negative; set it to 1 or more"})
	}
	if spec.Retries < 0 {
		problems = append(problems, compile.Problem{Field: "retries", Message: "it is negative; set it to 0 or more"})
	}
	return problems
}

// Compile implements compile.Compiler.
func Compile(source *compile.Source) func(plan.Tries) plan.Body {
	return func(before plan.Tries) plan.Body {
		return source.ReadOwn(kfptekton.KindPipelineLoop, func(own compile.Definition, subject string) plan.Body {
			l := loop{params: children.Params(source.Spec.Params), exits: exits{round: fmt.Sprintf("%s/%d", source.UID, before.Total)}}
			if problems := subpipeline.Decode(own.Spec.Raw, &l.spec); len(problems) > 0 {
				return plan.Fail(plan.ReasonNoDefinition, "%s cannot be read: %s", subject, problems)
			}
			if problems := check(l.spec); len(problems) > 0 {
				return problems.Outcome(subject)
			}
			var err error
			if l.budget, err = budgetOf(source, own); err != nil {
				return plan.Fail(plan.ReasonInvalid, "%s: %v", subject, err)
			}
			merged, onRun := withMetadata(source, own)
			return subpipeline.Prepare(merged, l.spec.Body, l.spec.Workspaces, func(template subpipeline.Template) plan.Body {
				return l.with(template, onRun).body(subject)
			})
		})
	}
}

// withMetadata gives the run as it is once the loop's labels and annotations are on it, and what puts them there.
func withMetadata(source *compile.Source, own compile.Definition) (*compile.Source, plan.Need) {
	added := children.Metadata{Labels: own.Labels, Annotations: own.Annotations}.Inheritable()
	added.Labels[labelLoop] = source.Name
	if ref := source.Spec.CustomRef; ref != nil {
		added.Labels[labelLoop] = kmeta.ChildName(ref.Name, "")
	}
	merged := *source
	merged.Labels, merged.Annotations = kmap.Union(source.Labels, added.Labels), kmap.Union(source.Annotations, added.Annotations)
	return &merged, plan.RunMetadata(added)
}

func (l loop) with(template subpipeline.Template, onRun plan.Need) *loop {
	spec, run := &template.Spec, template.Source.Spec
	spec.TaskRunSpecs = l.spec.TaskRunSpecs
	spec.TaskRunTemplate = tektonv1.PipelineTaskRunTemplate{
		ServiceAccountName: l.spec.ServiceAccountName, PodTemplate: subpipeline.PodTemplate(template.Source, l.spec.PodTemplate),
	}
	if run.ServiceAccountName != "default" {
		spec.TaskRunTemplate.ServiceAccountName = cmp.Or(l.spec.ServiceAccountName, run.ServiceAccountName)
	}
	spec.Timeouts = children.Timeouts(template.Source, l.spec.Timeout, spec.TaskRunSpecs)
	template.Needs = append(slices.Clip(template.Needs), onRun, retriedLabels)
	l.template, l.exits.lastTask = template, template.Source.Labels[labelLastTask]
	return &l
}

func (l *loop) body(subject string) plan.Body {
	source := l.template.Source
	if l.tooDeep() {
		return nestedTooDeep(subject)
	}
	var err error
	if l.spec.IterateParam != "" {
		l.items, err = listItems(l.params, l.spec.IterateParam, l.spec.IterateParamStringSeparator, Config.In(source.Settings).IterationLimit)
	} else {
		l.items, err = rangeItems(l.params, Config.In(source.Settings).IterationLimit)
	}
	if source.Preview != nil && l.itemsAwaitRun(err) {
		return compile.Undecided{Why: "the items are known when it runs", Each: &plan.Node{About: l.about(), Start: func(plan.Scope, plan.Tries) plan.Body {
			return compile.Undecided{}
		}}}
	}
	if err != nil {
		return plan.Fail(plan.ReasonInvalid, "%s: %v", subject, err)
	}
	l.items = l.withinDAG(l.items)
	keys := children.Keys(l.items)
	return plan.Group{
		Count:  len(l.items),
		Item:   func(index int) plan.Node { return l.iteration(index, keys[index]) },
		Window: cmp.Or(l.spec.Parallelism, Config.In(source.Settings).Parallelism),
		Decide: l.exits.decide,
		Finish: finish,
	}
}

// itemsAwaitRun reports whether a preview lacks the params that give the items.
func (l *loop) itemsAwaitRun(fault error) bool {
	names := []string{paramFrom, paramTo, paramStep}
	if l.spec.IterateParam != "" {
		names = []string{l.spec.IterateParam, l.spec.IterateParamStringSeparator}
	}
	return fault != nil && l.template.Source.Preview.AssumeInputs || slices.ContainsFunc(names, func(name string) bool {
		value, _ := find(l.params, name)
		return strings.Contains(children.FromTekton(value).String(), compile.StandIn)
	})
}

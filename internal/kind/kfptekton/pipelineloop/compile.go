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
	spec      kfptekton.PipelineLoopSpec
	template  subpipeline.Template
	params    tektonv1.Params
	items     []plan.Value
	earlyExit earlyExit
	// remainingDepth is how many more loops may nest inside this one.
	remainingDepth int
}

// CompileBreak compiles a BreakTask, which just succeeds. The loop recognizes it by its pipeline task's name; see breakPrefix.
func CompileBreak(*compile.Source) func(plan.Tries) plan.Body {
	return func(plan.Tries) plan.Body { return plan.Succeed(nil) }
}

// Check returns the problems in a spec.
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
			l := loop{params: children.Params(source.Spec.Params), earlyExit: earlyExit{attempt: fmt.Sprintf("%s/%d", source.UID, before.Total)}}
			if problems := subpipeline.Decode(own.Spec.Raw, &l.spec); len(problems) > 0 {
				return plan.Fail(plan.ReasonNoDefinition, "%s cannot be read: %s", subject, problems)
			}
			if problems := check(l.spec); len(problems) > 0 {
				return problems.Outcome(subject)
			}
			var err error
			if l.remainingDepth, err = remainingDepthOf(source, own); err != nil {
				return plan.Fail(plan.ReasonInvalid, "%s: %v", subject, err)
			}
			merged, onRun := withMetadata(source, own)
			return subpipeline.Prepare(merged, l.spec.Body, l.spec.Workspaces, func(template subpipeline.Template) plan.Body {
				return l.withTemplate(template, onRun).body(subject)
			})
		})
	}
}

// withMetadata returns a copy of the source with the loop's labels and annotations added, and the Need that adds them to the CustomRun.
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

func (l loop) withTemplate(template subpipeline.Template, onRun plan.Need) *loop {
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
	l.template, l.earlyExit.lastTask = template, template.Source.Labels[labelLastTask]
	return &l
}

func (l *loop) body(subject string) plan.Body {
	source := l.template.Source
	if l.tooDeep() {
		return nestedTooDeep(subject)
	}
	settings := Config.In(source.Settings)
	var err error
	if l.spec.IterateParam != "" {
		l.items, err = listItems(l.params, l.spec.IterateParam, l.spec.IterateParamStringSeparator, settings.IterationLimit)
	} else {
		l.items, err = rangeItems(l.params, settings.IterationLimit)
	}
	if source.Preview != nil && l.itemsUnknown(err) {
		return compile.Undecided{Why: "the items are known when it runs", Each: &plan.Node{About: l.about(), Start: func(plan.Scope, plan.Tries) plan.Body {
			return compile.Undecided{}
		}}}
	}
	if err != nil {
		return plan.Fail(plan.ReasonInvalid, "%s: %v", subject, err)
	}
	l.items = l.dropIfEmptyDAG(l.items)
	keys := children.Keys(l.items)
	return plan.Group{
		Count:  len(l.items),
		Item:   func(index int) plan.Node { return l.iteration(index, keys[index]) },
		Window: cmp.Or(l.spec.Parallelism, settings.Parallelism),
		Decide: l.earlyExit.decide,
		Finish: finish,
	}
}

// itemsUnknown reports whether a preview lacks the params that give the items.
func (l *loop) itemsUnknown(itemsErr error) bool {
	names := []string{paramFrom, paramTo, paramStep}
	if l.spec.IterateParam != "" {
		names = []string{l.spec.IterateParam, l.spec.IterateParamStringSeparator}
	}
	return itemsErr != nil && l.template.Source.Preview.AssumeInputs || slices.ContainsFunc(names, func(name string) bool {
		value, _ := findParam(l.params, name)
		return strings.Contains(children.FromTekton(value).String(), compile.StandIn)
	})
}

package pipelineloop

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"weft.dev/weft/internal/core/plan"
	kfptekton "weft.dev/weft/pkg/apis/kfptekton/v1alpha1"
	"weft.dev/weft/pkg/apis/weft"
)

// The labels and annotations that kfp-tekton sets.
const (
	labelLoop      = kfptekton.GroupName + "/pipelineLoop"
	labelIteration = kfptekton.GroupName + "/pipelineLoopIteration"
	labelParent    = kfptekton.GroupName + "/parentPipelineRun"
	labelOriginal  = kfptekton.GroupName + "/originalPipelineRun"
	labelRun       = tekton.GroupName + "/run"
	labelLastTask  = "last-loop-task"
	annotationItem = kfptekton.GroupName + "/pipelineLoopCurrentIterationItem"
)

// retriedLabels mark the PipelineRun of an attempt that another has replaced.
var retriedLabels = plan.PreviousLabels{"deleted": "True"}

func (l *loop) iteration(index int, key string) plan.Node {
	return plan.Node{
		Key: key, Item: l.items[index], About: l.about(),
		Start: func(plan.Scope, plan.Tries) plan.Body {
			child := plan.Child{
				Name:            func(_ int, digest string) string { return childName(l.template.Source.Name, index+1, digest) },
				OnTaskCompleted: l.earlyExit.onTaskCompleted,
			}
			return l.template.Body(child, func(run *tektonv1.PipelineRun) { l.fillPipelineRun(run, index) })
		},
		Review: func(last plan.Outcome, before plan.Tries) plan.Review {
			last = l.earlyExit.review(last)
			return plan.Review{Outcome: last, Again: last.WorthRetrying() && before.Failed < l.spec.Retries}
		},
	}
}

func (l *loop) about() string {
	if ref := l.spec.PipelineRef; ref != nil {
		return "Pipeline " + cmp.Or(ref.Name, "from resolver "+string(ref.Resolver))
	}
	names := make([]string, len(l.template.Tasks))
	for i, task := range l.template.Tasks {
		names[i] = task.Name
	}
	return "a pipeline of " + cmp.Or(strings.Join(names, ", "), "no tasks")
}

// childName returns <run>-<iteration>-<five characters>. If the run's name must be truncated, it may equal that of other runs, so
// the hash is longer.
func childName(run string, iteration int, digest string) string {
	const short, long, base = 5, 12, 36
	number, _ := new(big.Int).SetString(digest, 16)
	hash := number.Text(base)
	suffix := fmt.Sprintf("-%05d-%s", iteration, hash[len(hash)-short:])
	if len(run)+len(suffix) > validation.DNS1123LabelMaxLength {
		suffix = fmt.Sprintf("-%05d-%s", iteration, hash[len(hash)-long:])
		run = strings.TrimRight(run[:validation.DNS1123LabelMaxLength-len(suffix)], "-.")
	}
	return run + suffix
}

func (l *loop) fillPipelineRun(run *tektonv1.PipelineRun, index int) {
	source := l.template.Source
	parent := source.Labels[tekton.PipelineRunLabelKey]
	run.Labels[labelRun], run.Labels[labelParent] = source.Name, parent
	run.Labels[labelOriginal] = cmp.Or(source.Labels[labelOriginal], parent)
	run.Labels[labelIteration], run.Labels[weft.IndexLabel] = strconv.Itoa(index+1), strconv.Itoa(index)
	run.Annotations[annotationItem], run.Annotations[annotationRemainingDepth] = l.items[index].JSON(), strconv.Itoa(l.remainingDepth-1)
	run.Spec.Params = l.withIterationID(l.paramsOf(index), l.items[index])
}

func (l *loop) paramsOf(index int) tektonv1.Params {
	spec, item := l.spec, l.items[index]
	var own tektonv1.Params
	add := func(name, value string) {
		if name != "" {
			own = append(own, tektonv1.Param{Name: name, Value: tektonv1.ParamValue{Type: tektonv1.ParamTypeString, StringVal: value}})
		}
	}
	consumed := []string{spec.IterateParam, spec.IterateParamStringSeparator}
	switch {
	case spec.IterateParam == "":
		consumed = []string{paramFrom, paramTo, paramStep}
		add(spec.IterateNumeric, item.String())
	case item.Kind == plan.Map:
		for _, key := range slices.Sorted(maps.Keys(item.Fields)) {
			add(spec.IterateParam+"-subvar-"+key, item.Fields[key].String())
		}
	default:
		add(spec.IterateParam, item.String())
	}
	add(spec.IterationNumberParam, strconv.Itoa(index+1))

	passed := slices.DeleteFunc(slices.Clone(l.params), func(param tektonv1.Param) bool {
		_, replaced := findParam(own, param.Name)
		return replaced || slices.Contains(consumed, param.Name)
	})
	return append(passed, own...)
}

// Package embedding copies named Tasks and Pipelines into a child's spec, so that it can run on a cluster that has none
// of the hub's objects.
package embedding

import (
	"fmt"
	"iter"
	"strings"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"weft.dev/weft/internal/compile"
)

// The messages for what cannot be sent to another cluster. Every kind uses them.
const (
	NoResolver   = "what a resolver fetches cannot be sent to another cluster; store it in this namespace and name it, or embed it"
	NoCustomTask = "a custom task cannot be sent to another cluster, unless it is a Graph or a KFPPipeline that is a Graph's own task; run it on the hub"
	NoClaim      = "is a claim on the hub, which another cluster cannot mount; bind an emptyDir, or pass data through results or shared storage"
)

// CheckName validates the name of a cluster or a Placement.
func CheckName(name string) error {
	// The first is a namespace on the hub, and the second a label's value.
	if len(validation.IsDNS1123Subdomain(name)) > 0 || len(name) > validation.LabelValueMaxLength {
		return fmt.Errorf("%.100q is not the name of a cluster or a Placement; use at most 63 lower-case letters, digits, '-' and '.'", name)
	}
	return nil
}

// HubTimeout returns the hub's timeout for a run that has a timeout on its own cluster. It is longer, since the run starts
// some time after it is sent, and its status takes time to come back.
func HubTimeout(timeout time.Duration) time.Duration {
	const least = 15 * time.Second
	if timeout == 0 {
		return 0
	}
	return timeout + max(timeout/10, least)
}

// CheckTask lists what keeps a Task from being sent.
func CheckTask(spec *tektonv1.TaskSpec) compile.Problems {
	var problems compile.Problems
	for i, step := range spec.Steps {
		if step.Ref != nil {
			problems = append(problems, compile.Problem{
				Field: fmt.Sprintf("steps[%d].ref", i), Message: "a StepAction cannot be sent to another cluster; write the step in the Task",
			})
		}
	}
	return problems
}

// CheckPipeline lists what keeps a Pipeline from being sent. It does not check the Tasks that the Pipeline names.
func CheckPipeline(spec *tektonv1.PipelineSpec) compile.Problems {
	var problems compile.Problems
	for path, task := range tasksOf(spec) {
		report := func(field, message string) {
			problems = append(problems, compile.Problem{Field: path + "." + field, Task: task.Name, Message: message})
		}
		switch ref := task.TaskRef; {
		case ref.IsCustomTask():
			report("taskRef", NoCustomTask)
		case task.TaskSpec.IsCustomTask():
			report("taskSpec", NoCustomTask)
		case task.PipelineRef != nil:
			report("pipelineRef", "a Pipeline that another names cannot be sent to another cluster; use pipelineSpec")
		case ref != nil && ref.Resolver != "":
			report("taskRef.resolver", NoResolver)
		case ref != nil && (ref.Name == "" || strings.Contains(ref.Name, "$(")):
			report("taskRef.name", "the Task must be known before its Pipeline is sent to another cluster; write its name out")
		case task.TaskSpec != nil:
			for _, problem := range CheckTask(&task.TaskSpec.TaskSpec) {
				report("taskSpec."+problem.Field, problem.Message)
			}
		}
	}
	return problems
}

// tasksOf returns every task with its field, those of embedded Pipelines too.
func tasksOf(spec *tektonv1.PipelineSpec) iter.Seq2[string, *tektonv1.PipelineTask] {
	return func(yield func(string, *tektonv1.PipelineTask) bool) { walk(spec, "", yield) }
}

func walk(spec *tektonv1.PipelineSpec, prefix string, yield func(string, *tektonv1.PipelineTask) bool) bool {
	stage := func(field string, tasks []tektonv1.PipelineTask) bool {
		for i := range tasks {
			task, path := &tasks[i], fmt.Sprintf("%s%s[%d]", prefix, field, i)
			if !yield(path, task) || task.PipelineSpec != nil && !walk(task.PipelineSpec, path+".pipelineSpec.", yield) {
				return false
			}
		}
		return true
	}
	return stage("tasks", spec.Tasks) && stage("finally", spec.Finally)
}

package agentstep

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/strict"
)

// Check lists what keeps the agent from serving a Task. It reads only the names in t, whose lists are in their written order.
func (t *Task) Check(task *tektonv1.TaskSpec) (problems compile.Problems) {
	report := func(field string, index int, format string, args ...any) {
		problems = append(problems, compile.Problem{Field: fmt.Sprintf(field, index), Message: fmt.Sprintf(format, args...)})
	}
	var results, steps []string
	for _, result := range task.Results {
		results = append(results, result.Name)
	}
	for i := range task.Steps {
		steps = append(steps, StepName(task, i))
	}
	for i, output := range t.Outputs {
		if slices.Contains(results, output.Name) {
			report("outputs[%d].name", i, "the Task has a result %q already; give the output another name", output.Name)
		}
	}
	captured := map[int]bool{}
	for i, stdout := range t.Stdout {
		results = append(results, stdout.Result)
		switch at := stdout.stepIn(task); {
		case at < 0:
			report("stdout[%d].step", i, "the Task has no step %q; %s", stdout.Step, strict.Suggest(stdout.Step, steps))
		case !canWrap(task, task.Steps[at]):
			report("stdout[%d].step", i, "step %q has no script or command, so Weft cannot read its output; give it one", steps[at])
		case captured[at]:
			report("stdout[%d].step", i, "step %q is there twice; remove one", steps[at])
		default:
			captured[at] = true
		}
	}
	for i, name := range t.LargeResults {
		if !slices.Contains(results, name) {
			report("largeResults[%d]", i, "the Task has no result %q; %s", name, strict.Suggest(name, results))
		} else if declared := resultNamed(task, name); declared != nil && declared.Value != nil {
			report("largeResults[%d]", i, "result %q takes its value from a step's result, which Tekton limits; have a step write $(results.%[1]s.path)", name)
		}
	}
	if always := slices.IndexFunc(t.Outputs, func(output data.Output) bool { return output.Always }); always >= 0 {
		if why := whyCannotContinue(task); why != "" {
			report("outputs[%d].when", always, "%s, or remove when: always", why)
		}
	}
	for i, step := range task.Steps {
		if number := stepByNumber.FindString(TextOf(step)); number != "" {
			problems = append(problems, compile.Problem{Message: fmt.Sprintf(
				"step %q reads %s, and Weft's steps shift those numbers; name the step, as in $(steps.step-NAME.exitCode.path)", steps[i], number)})
		}
	}
	for _, name := range []string{data.InputsStep, data.OutputsStep, data.UnpackStep, data.PackStep, data.ErrorResult} {
		if slices.Contains(steps, name) || slices.Contains(results, name) {
			problems = append(problems, compile.Problem{Message: fmt.Sprintf("the Task uses the name %q, which Weft needs; rename that step or result", name)})
		}
	}
	return problems
}

var stepByNumber = regexp.MustCompile(`/tekton/steps/[0-9]+`)

// TextOf returns a part of a TaskRun as JSON, in which to search for references.
func TextOf[T tektonv1.Step | tektonv1.Sidecar | tektonv1.TaskSpec | *tektonv1.TaskRun](part T) string {
	encoded, _ := json.Marshal(part) // API types always encode
	return string(encoded)
}

// SidecarUsing names a sidecar that refers to a workspace, if one does. It would start before any input is there.
func SidecarUsing(task *tektonv1.TaskSpec, workspace string) (name string, found bool) {
	use := regexp.MustCompile(regexp.QuoteMeta("$(workspaces."+workspace+".") + "|" + regexp.QuoteMeta(DeclarationOf(task, workspace).GetMountPath()) + `([^-\w.]|$)`)
	for _, sidecar := range task.Sidecars {
		if use.MatchString(TextOf(sidecar)) {
			return sidecar.Name, true
		}
	}
	return "", false
}

// whyCannotContinue says why the agent cannot take over from Tekton the skipping of steps after a failure, or returns "".
func whyCannotContinue(task *tektonv1.TaskSpec) string {
	for i, step := range task.Steps {
		switch {
		case i > 0 && !canWrap(task, step):
			return fmt.Sprintf("step %q has no script or command, so Weft could not skip it after a failure; give it one", StepName(task, i))
		case strings.Contains(string(step.OnError), "$("):
			return fmt.Sprintf("the onError of step %q is a reference; write it out", StepName(task, i))
		}
	}
	return ""
}

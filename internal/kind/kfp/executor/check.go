package executor

import (
	"errors"
	"fmt"
	"strings"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/ir"
)

// errAwaitsRun stands for a value that only a run has. It is no problem.
var errAwaitsRun = errors.New("not known before the run")

// Check finds what is wrong or not supported whatever the inputs are. Fields are relative to the executor.
func Check(component *ir.Component, executor ir.Executor, pod *ir.Pod) compile.Problems {
	problems := checkExecutor(component, executor)
	if executor.Container == nil {
		return problems
	}
	if pod == nil {
		pod = &ir.Pod{}
	}
	draft := newDraft(resolveConstant, expandConstant)
	draft.addContainer(executor.Container)
	draft.addPlatform(pod)
	return append(problems, draft.problems...)
}

func resolveConstant(input ir.ParameterInput) (plan.Value, bool, error) {
	if input.Runtime == nil || input.Runtime.Constant == nil || input.Selector != "" || hasPlaceholder(input.Runtime.Constant.JSON()) {
		return plan.Value{}, false, errAwaitsRun
	}
	return *input.Runtime.Constant, true, nil
}

func expandConstant(text string) (string, error) {
	if hasPlaceholder(text) {
		return "", errAwaitsRun
	}
	return text, nil
}

func hasPlaceholder(text string) bool { return strings.Contains(text, "{{$") }

func checkExecutor(component *ir.Component, executor ir.Executor) compile.Problems {
	var found findings
	switch container, importer := executor.Container, executor.Importer; {
	case executor.Resolver != nil:
		found.add("resolver", "is not supported, since it searches ML Metadata; use an importer")
	case executor.CustomJob != nil:
		found.add("customJob", "is not supported, since it runs on Vertex AI; use a container")
	case (container == nil) == (importer == nil):
		found.add("", "needs either a container or an importer")
	case importer != nil:
		if importer.URI.Constant == nil && importer.URI.Parameter == "" {
			found.add("importer.artifactUri", "is missing; give a constant or a runtimeParameter")
		}
	case len(container.Command)+len(container.Args) == 0 && hasOutputs(component) && container.Image != createClaimImage:
		found.add("container", "has outputs, but no command or args that say where to write them")
	}
	for _, name := range kfpvalue.SortedKeys(component.Inputs.Parameters) {
		if component.Inputs.Parameters[name].Type == kfpvalue.TaskConfig {
			found.add("", "input %q is a TASK_CONFIG, which is not supported; pass the settings as ordinary parameters", name)
		}
	}
	for _, name := range kfpvalue.SortedKeys(component.Outputs.Parameters) {
		switch component.Outputs.Parameters[name].Type {
		case kfpvalue.String, kfpvalue.Integer, kfpvalue.Double, kfpvalue.Boolean, kfpvalue.List, kfpvalue.Struct:
		default:
			found.add("", "output %q has the type %q, which no container can write", name, component.Outputs.Parameters[name].Type)
		}
		if _, twice := component.Outputs.Artifacts[name]; twice {
			found.add("", "output %q is both a parameter and an artifact; rename one", name)
		}
	}
	return found.problems
}

func hasOutputs(component *ir.Component) bool {
	return len(component.Outputs.Parameters)+len(component.Outputs.Artifacts) > 0
}

// CheckRun finds what is wrong with a run's artifact root and its pipelineConfig.
func CheckRun(root string, config ir.PipelineConfig) compile.Problems {
	var found findings
	if uri, _, err := protocol.ParseRoot(root); root != "" && err != nil {
		found.add("pipelineRoot", "%.200q is not supported; %v", uri, err)
	}
	if config.Workspace != nil {
		_, err := workspaceSpec(config.Workspace)
		found.ok("pipelineConfig.workspace", err)
	}
	times := map[string]ir.Int{
		"activeDeadlineSeconds": config.ActiveDeadline, "resourceTtlOnCompletion": config.TTLOnCompletion,
		"resourceTtlOnSuccess": config.TTLOnSuccess, "resourceTtlOnFailure": config.TTLOnFailure,
	}
	for _, field := range kfpvalue.SortedKeys(times) {
		if times[field] < 0 {
			found.add("pipelineConfig."+field, "is negative; give seconds, or leave it out")
		}
	}
	return found.problems
}

// findings collects problems, so that one pass reports them all.
type findings struct {
	problems compile.Problems
	// partial is set once something was left out for errAwaitsRun.
	partial bool
}

func (f *findings) add(field, format string, args ...any) {
	f.problems = append(f.problems, compile.Problem{Field: field, Message: fmt.Sprintf(format, args...)})
}

// ok takes note of an error, and reports whether there was none.
func (f *findings) ok(field string, err error) bool {
	if errors.Is(err, errAwaitsRun) {
		f.partial = true
	} else if err != nil {
		f.add(field, "%v", err)
	}
	return err == nil
}

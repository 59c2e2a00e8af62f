package executor

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"weft.dev/weft/internal/agent/artifactstore"
	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/ir"
)

// errNeedsRun marks a value that is not known until the pipeline runs. It is not reported as a problem.
var errNeedsRun = errors.New("not known before the run")

// Check returns an executor's errors and unsupported features that do not depend on its inputs. Fields are relative to the executor.
func Check(component *ir.Component, executor ir.Executor, pod *ir.Pod) compile.Problems {
	problems := checkExecutor(component, executor)
	if executor.Container == nil {
		return problems
	}
	if pod == nil {
		pod = &ir.Pod{}
	}
	builder := newPodBuilder(resolveConstant, expandConstant)
	builder.addContainer(executor.Container)
	builder.addPlatform(pod)
	return append(problems, builder.problems...)
}

func resolveConstant(input ir.ParameterInput) (plan.Value, bool, error) {
	if input.Runtime == nil || input.Runtime.Constant == nil || input.Selector != "" || hasPlaceholder(input.Runtime.Constant.JSON()) {
		return plan.Value{}, false, errNeedsRun
	}
	return *input.Runtime.Constant, true, nil
}

func expandConstant(text string) (string, error) {
	if hasPlaceholder(text) {
		return "", errNeedsRun
	}
	return text, nil
}

func hasPlaceholder(text string) bool { return strings.Contains(text, "{{$") }

func checkExecutor(component *ir.Component, executor ir.Executor) compile.Problems {
	var found problemList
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
	for _, name := range slices.Sorted(maps.Keys(component.Inputs.Parameters)) {
		if component.Inputs.Parameters[name].Type == kfpvalue.TaskConfig {
			found.add("", "input %q is a TASK_CONFIG, which is not supported; pass the settings as ordinary parameters", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(component.Outputs.Parameters)) {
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
	var found problemList
	if artifactstore.IsClaimURL(root) {
		_, err := artifactstore.ParseURL(root)
		found.addError("pipelineRoot", err)
	} else if uri, _, err := protocol.ParseRoot(root); root != "" && err != nil {
		found.add("pipelineRoot", "%.200q is not supported; %v", uri, err)
	}
	if config.Workspace != nil {
		_, err := workspaceSpec(config.Workspace)
		found.addError("pipelineConfig.workspace", err)
	}
	times := map[string]ir.Int{
		"activeDeadlineSeconds": config.ActiveDeadline, "resourceTtlOnCompletion": config.TTLOnCompletion,
		"resourceTtlOnSuccess": config.TTLOnSuccess, "resourceTtlOnFailure": config.TTLOnFailure,
	}
	for _, field := range slices.Sorted(maps.Keys(times)) {
		if times[field] < 0 {
			found.add("pipelineConfig."+field, "is negative; give seconds, or leave it out")
		}
	}
	return found.problems
}

// problemList collects problems, so that one pass reports them all.
type problemList struct {
	problems compile.Problems
	// incomplete is set if something was left out because of errNeedsRun.
	incomplete bool
}

func (l *problemList) add(field, format string, args ...any) {
	l.problems = append(l.problems, compile.Problem{Field: field, Message: fmt.Sprintf(format, args...)})
}

// addError records err as a problem with a field. It does nothing if err is nil.
func (l *problemList) addError(field string, err error) {
	if errors.Is(err, errNeedsRun) {
		l.incomplete = true
	} else if err != nil {
		l.add(field, "%v", err)
	}
}

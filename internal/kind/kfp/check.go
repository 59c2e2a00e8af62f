package kfp

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/cycle"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/executor"
	"weft.dev/weft/internal/kind/kfp/ir"
)

// taskName matches the task names that the KFP SDK generates. They become part of the children's names.
var taskName = regexp.MustCompile(`^[a-z0-9][-a-z0-9]*$`)

var parameterTypes = []kfpvalue.Type{kfpvalue.String, kfpvalue.Integer, kfpvalue.Double, kfpvalue.Boolean, kfpvalue.List, kfpvalue.Struct, kfpvalue.FinalStatus, kfpvalue.TaskConfig}

var claimImages = []string{"argostub/createpvc", "argostub/deletepvc"}

type checker struct {
	*pipeline
	problems compile.Problems
}

func (c *checker) report(field, format string, args ...any) {
	c.problems = append(c.problems, compile.Problem{Field: "pipelineSpec." + field, Message: fmt.Sprintf(format, args...)})
}

func (c *checker) suggest(unknown string, known func() []string) string {
	if c.problems.Full() {
		return ""
	}
	return strict.Suggest(unknown, known())
}

func (p *pipeline) check() compile.Problems {
	c := &checker{pipeline: p, problems: executor.CheckRun(storageOf(p.root), p.config)}
	if p.Info.Name == "" {
		c.report("pipelineInfo.name", "missing; give the pipeline a name")
	}
	if p.Root.DAG == nil {
		c.report("root.dag", "missing; compile the pipeline again")
	} else {
		c.component("root", &p.Root)
	}
	for _, name := range slices.Sorted(maps.Keys(p.Components)) {
		c.component("components."+name, p.Components[name])
	}
	if len(c.problems) == 0 {
		if path := cycle.Find(slices.Sorted(maps.Keys(p.Components)), p.usedComponents); path != nil {
			c.report("components."+path[0], "components contain each other: %s; KFP has no recursion, so break the circle", strings.Join(path, " -> "))
		}
	}
	return c.problems
}

func (p *pipeline) usedComponents(component string) []string {
	var used []string
	if dag := p.Components[component].DAG; dag != nil {
		for _, name := range slices.Sorted(maps.Keys(dag.Tasks)) {
			used = append(used, dag.Tasks[name].Component.Name)
		}
	}
	return used
}

func (c *checker) component(at string, component *ir.Component) {
	if component == nil || (component.DAG == nil) == (component.ExecutorLabel == "") {
		c.report(at, "set exactly one of dag and executorLabel")
		return
	}
	for side, definitions := range []ir.Definitions{component.Inputs, component.Outputs} {
		at := at + []string{".inputDefinitions", ".outputDefinitions"}[side] + ".parameters."
		for _, name := range slices.Sorted(maps.Keys(definitions.Parameters)) {
			if declared := definitions.Parameters[name].Type; !slices.Contains(parameterTypes, declared) {
				c.report(at+name+".parameterType", "%q is not supported; use one of %v", declared, parameterTypes)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(component.Outputs.Artifacts)) {
		if _, twice := component.Outputs.Parameters[name]; twice {
			c.report(at+".outputDefinitions.artifacts."+name, "a parameter has this name too; rename one of them")
		}
	}
	if component.DAG != nil {
		c.dag(at+".dag", component.DAG)
	} else {
		c.executor(at, component)
	}
}

func (c *checker) executor(at string, component *ir.Component) {
	label := component.ExecutorLabel
	work, known := c.Deployment.Executors[label]
	switch own := "deploymentSpec.executors." + label; {
	case !known:
		c.report(at+".executorLabel", "no executor is named %q; %s", label, c.suggest(label, func() []string { return slices.Sorted(maps.Keys(c.Deployment.Executors)) }))
	case work.Resolver != nil:
		c.report(own+".resolver", "a resolver needs ML Metadata, and is not supported; use an importer")
	case work.CustomJob != nil:
		c.report(own+".customJob", "a custom job runs only on Vertex AI; use a container")
	case (work.Container == nil) == (work.Importer == nil):
		c.report(own, "set exactly one of container and importer")
	default:
		for _, problem := range executor.Check(component, work, c.pods[label]) {
			c.report(strings.TrimSuffix(own+"."+problem.Field, "."), "%s", problem.Message)
		}
	}
}

func (c *checker) dag(at string, dag *ir.DAG) {
	before, names := len(c.problems), slices.Sorted(maps.Keys(dag.Tasks))
	for _, name := range names {
		switch task := dag.Tasks[name]; {
		case !taskName.MatchString(name):
			c.report(at+".tasks."+name, "that is not a task's name; use lower-case letters, digits and '-'")
		case task == nil:
			c.report(at+".tasks."+name, "it is empty; give it a componentRef")
		case c.Components[task.Component.Name] == nil:
			c.report(at+".tasks."+name+".componentRef.name", "no component is named %q; %s",
				task.Component.Name, c.suggest(task.Component.Name, func() []string { return slices.Sorted(maps.Keys(c.Components)) }))
		}
	}
	if len(c.problems) > before {
		return
	}
	for _, name := range names {
		c.task(at+".tasks."+name, dag, dag.Tasks[name])
	}
	selectors := selectorsOf(dag)
	for _, name := range slices.Sorted(maps.Keys(selectors)) {
		for _, selector := range selectors[name] {
			c.output(at+".outputs."+name, dag, selector.Task, selector.OutputKey)
		}
	}
	if len(c.problems) > before {
		return
	}
	if path := cycle.Find(names, func(name string) []string { return c.dependencies(dag.Tasks[name]) }); path != nil {
		c.report(at+".tasks."+path[0], "tasks wait for each other: %s; remove one of those dependencies", strings.Join(path, " -> "))
	}
}

func (c *checker) sibling(at string, dag *ir.DAG, name string) {
	if dag.Tasks[name] == nil {
		c.report(at, "this DAG has no task %q; %s", name, c.suggest(name, func() []string { return slices.Sorted(maps.Keys(dag.Tasks)) }))
	}
}

func (c *checker) output(at string, dag *ir.DAG, task string, key ir.OutputKey) {
	c.sibling(at, dag, task)
	if dag.Tasks[task] == nil {
		return
	}
	outputs := c.Components[dag.Tasks[task].Component.Name].Outputs
	_, isParameter := outputs.Parameters[key.Parameter]
	_, isArtifact := outputs.Artifacts[key.Artifact]
	if !isParameter && !isArtifact {
		c.report(at, "task %q has no output %q; %s", task, key.Key(),
			c.suggest(key.Key(), func() []string {
				return slices.Concat(slices.Sorted(maps.Keys(outputs.Parameters)), slices.Sorted(maps.Keys(outputs.Artifacts)))
			}))
	}
}

func (c *checker) task(at string, dag *ir.DAG, task *ir.Task) {
	before := len(c.problems)
	for _, name := range c.dependencies(task) {
		c.sibling(at, dag, name)
	}
	if len(c.problems) > before {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(task.Inputs.Parameters)) {
		input, at := task.Inputs.Parameters[name], at+".inputs.parameters."+name
		if input.Output != nil {
			c.output(at, dag, input.Output.Task, input.Output.OutputKey)
		}
		if input.Selector != "" {
			c.reportError(at+".parameterExpressionSelector", checkCEL(parseSelector, input.Selector, variableText, cel.DynType))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(task.Inputs.Artifacts)) {
		if output := task.Inputs.Artifacts[name].Output; output != nil {
			c.output(at+".inputs.artifacts."+name, dag, output.Task, output.OutputKey)
		}
	}
	if condition := task.Trigger.Condition; condition != "" {
		c.reportError(at+".triggerPolicy.condition", checkCEL(expr.ParsePlainCEL, condition, variableInputs, cel.BoolType))
	}
	if strategy := task.Trigger.Strategy; !slices.Contains([]string{"", "TRIGGER_STRATEGY_UNSPECIFIED", ir.AllSucceeded, ir.AllCompleted}, strategy) {
		c.report(at+".triggerPolicy.strategy", "%q is not supported; use %s or %s", strategy, ir.AllSucceeded, ir.AllCompleted)
	}
	if _, _, err := retryDurations(task.Retry); err != nil {
		c.report(at+".retryPolicy", "%v; write a duration such as 30s", err)
	}
	c.loop(at, task)
}

func (c *checker) loop(at string, task *ir.Task) {
	switch parameters, artifacts := task.ParameterIterator, task.ArtifactIterator; {
	case parameters != nil && artifacts != nil:
		c.report(at, "set at most one of parameterIterator and artifactIterator")
	case parameters != nil && parameters.Items.Parameter == "" && expr.Structured(plan.Text(parameters.Items.Raw)).Kind != plan.List:
		c.report(at+".parameterIterator.items", "there is no list; set inputParameter, or raw to a JSON array")
	case artifacts != nil && artifacts.Items.Artifact == "":
		c.report(at+".artifactIterator.items", "there is no list; set inputArtifact")
	}
	if task.IteratorPolicy.Parallelism < 0 {
		c.report(at+".iteratorPolicy.parallelismLimit", "it is negative; give 0 for no limit")
	}
}

// checkSettings rejects a pipeline that needs a feature which the operator has turned off. Otherwise it would fail only when that
// task is reached, perhaps hours later.
func (p *pipeline) checkSettings(settings config.Settings) compile.Problems {
	if executor.Config.In(settings).ManageClaims {
		return nil
	}
	c := &checker{pipeline: p}
	for _, label := range slices.Sorted(maps.Keys(p.Deployment.Executors)) {
		if container := p.Deployment.Executors[label].Container; container != nil && slices.Contains(claimImages, container.Image) {
			c.report("deploymentSpec.executors."+label, "%s is turned off, since it acts with the controller's rights; "+
				"have the operator set kfp-manage-claims to true, or mount a claim that exists", container.Image)
		}
	}
	return c.problems
}

func (c *checker) reportError(at string, err error) {
	if err != nil {
		c.report(at, "%v", err)
	}
}

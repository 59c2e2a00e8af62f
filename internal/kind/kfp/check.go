package kfp

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/executor"
	"weft.dev/weft/internal/kind/kfp/ir"
)

// taskName is what the SDK makes of any name. It goes into the names of children.
var taskName = regexp.MustCompile(`^[a-z0-9][-a-z0-9]*$`)

var types = []kfpvalue.Type{kfpvalue.String, kfpvalue.Integer, kfpvalue.Double, kfpvalue.Boolean, kfpvalue.List, kfpvalue.Struct, kfpvalue.FinalStatus, kfpvalue.TaskConfig}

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
	c := &checker{pipeline: p, problems: executor.CheckRun(p.root, p.config)}
	if p.Info.Name == "" {
		c.report("pipelineInfo.name", "missing; give the pipeline a name")
	}
	if p.Root.DAG == nil {
		c.report("root.dag", "missing; compile the pipeline again")
	} else {
		c.component("root", &p.Root)
	}
	for _, name := range kfpvalue.SortedKeys(p.Components) {
		c.component("components."+name, p.Components[name])
	}
	if len(c.problems) == 0 {
		if circle := findCircle(kfpvalue.SortedKeys(p.Components), p.uses); circle != nil {
			c.report("components."+circle[0], "components contain each other: %s; KFP has no recursion, so break the circle", strings.Join(circle, " -> "))
		}
	}
	return c.problems
}

func (p *pipeline) uses(component string) []string {
	var used []string
	if dag := p.Components[component].DAG; dag != nil {
		for _, name := range kfpvalue.SortedKeys(dag.Tasks) {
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
		for _, name := range kfpvalue.SortedKeys(definitions.Parameters) {
			if declared := definitions.Parameters[name].Type; !slices.Contains(types, declared) {
				c.report(at+name+".parameterType", "%q is not supported; use one of %v", declared, types)
			}
		}
	}
	for _, name := range kfpvalue.SortedKeys(component.Outputs.Artifacts) {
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
		c.report(at+".executorLabel", "no executor is named %q; %s", label, c.suggest(label, func() []string { return kfpvalue.SortedKeys(c.Deployment.Executors) }))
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
	before, names := len(c.problems), kfpvalue.SortedKeys(dag.Tasks)
	for _, name := range names {
		switch task := dag.Tasks[name]; {
		case !taskName.MatchString(name):
			c.report(at+".tasks."+name, "that is not a task's name; use lower-case letters, digits and '-'")
		case task == nil:
			c.report(at+".tasks."+name, "it is empty; give it a componentRef")
		case c.Components[task.Component.Name] == nil:
			c.report(at+".tasks."+name+".componentRef.name", "no component is named %q; %s",
				task.Component.Name, c.suggest(task.Component.Name, func() []string { return kfpvalue.SortedKeys(c.Components) }))
		}
	}
	if len(c.problems) > before {
		return
	}
	for _, name := range names {
		c.task(at+".tasks."+name, dag, dag.Tasks[name])
	}
	selectors := selectorsOf(dag)
	for _, name := range kfpvalue.SortedKeys(selectors) {
		for _, selector := range selectors[name] {
			c.output(at+".outputs."+name, dag, selector.Task, selector.OutputKey)
		}
	}
	if len(c.problems) > before {
		return
	}
	if circle := findCircle(names, func(name string) []string { return c.dependencies(dag.Tasks[name]) }); circle != nil {
		c.report(at+".tasks."+circle[0], "tasks wait for each other: %s; remove one of those dependencies", strings.Join(circle, " -> "))
	}
}

func (c *checker) sibling(at string, dag *ir.DAG, name string) bool {
	if dag.Tasks[name] == nil {
		c.report(at, "this DAG has no task %q; %s", name, c.suggest(name, func() []string { return kfpvalue.SortedKeys(dag.Tasks) }))
	}
	return dag.Tasks[name] != nil
}

func (c *checker) output(at string, dag *ir.DAG, task string, key ir.OutputKey) {
	if !c.sibling(at, dag, task) {
		return
	}
	outputs := c.Components[dag.Tasks[task].Component.Name].Outputs
	_, isParameter := outputs.Parameters[key.Parameter]
	_, isArtifact := outputs.Artifacts[key.Artifact]
	if !isParameter && !isArtifact {
		c.report(at, "task %q has no output %q; %s", task, key.Key(),
			c.suggest(key.Key(), func() []string {
				return slices.Concat(kfpvalue.SortedKeys(outputs.Parameters), kfpvalue.SortedKeys(outputs.Artifacts))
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
	for _, name := range kfpvalue.SortedKeys(task.Inputs.Parameters) {
		input, at := task.Inputs.Parameters[name], at+".inputs.parameters."+name
		if input.Output != nil {
			c.output(at, dag, input.Output.Task, input.Output.OutputKey)
		}
		if input.Selector != "" {
			c.relay(at+".parameterExpressionSelector", checkCEL(parseSelector, input.Selector, variableText, cel.DynType))
		}
	}
	for _, name := range kfpvalue.SortedKeys(task.Inputs.Artifacts) {
		if output := task.Inputs.Artifacts[name].Output; output != nil {
			c.output(at+".inputs.artifacts."+name, dag, output.Task, output.OutputKey)
		}
	}
	if condition := task.Trigger.Condition; condition != "" {
		c.relay(at+".triggerPolicy.condition", checkCEL(expr.ParsePlainCEL, condition, variableInputs, cel.BoolType))
	}
	if strategy := task.Trigger.Strategy; !slices.Contains([]string{"", "TRIGGER_STRATEGY_UNSPECIFIED", ir.AllSucceeded, ir.AllCompleted}, strategy) {
		c.report(at+".triggerPolicy.strategy", "%q is not supported; use %s or %s", strategy, ir.AllSucceeded, ir.AllCompleted)
	}
	if _, _, err := retryTimes(task.Retry); err != nil {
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

// checkSettings refuses at the start what would otherwise fail when its task is reached, perhaps hours later.
func (p *pipeline) checkSettings(settings config.Settings) compile.Problems {
	c := &checker{pipeline: p}
	for _, label := range kfpvalue.SortedKeys(p.Deployment.Executors) {
		if container := p.Deployment.Executors[label].Container; container != nil && slices.Contains(claimImages, container.Image) && !executor.Config.In(settings).ManageClaims {
			c.report("deploymentSpec.executors."+label, "%s is turned off, since it acts with the controller's rights; "+
				"have the operator set kfp-manage-claims to true, or mount a claim that exists", container.Image)
		}
	}
	return c.problems
}

func (c *checker) relay(at string, err error) {
	if err != nil {
		c.report(at, "%v", err)
	}
}

// findCircle gives a path that ends where it began, or nil.
func findCircle(names []string, next func(string) []string) []string {
	onPath, cleared := map[string]int{}, map[string]bool{}
	var visit func(path []string) []string
	visit = func(path []string) []string {
		name := path[len(path)-1]
		if first, again := onPath[name]; again {
			return path[first:]
		}
		if cleared[name] {
			return nil
		}
		onPath[name] = len(path) - 1
		for _, other := range next(name) {
			if circle := visit(append(path, other)); circle != nil {
				return circle
			}
		}
		delete(onPath, name)
		cleared[name] = true
		return nil
	}
	for _, name := range names {
		if circle := visit([]string{name}); circle != nil {
			return circle
		}
	}
	return nil
}

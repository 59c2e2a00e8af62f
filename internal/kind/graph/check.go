package graph

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/core/cycle"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// Check lists the problems of a Graph's spec, given as JSON.
func Check(spec []byte) compile.Problems { return CheckEmbedded(spec, compile.Outer{}) }

// CheckEmbedded is Check for a spec that is embedded in a run.
func CheckEmbedded(spec []byte, outer compile.Outer) compile.Problems {
	_, problems := load(spec, outer)
	return problems
}

// load decodes and checks a spec.
func load(data []byte, outer compile.Outer) (*definition, compile.Problems) {
	spec := &v1alpha1.GraphSpec{}
	unfit := withArgoWords(strict.Decode(data, spec))
	// If all that is wrong so far is unknown fields, the rest can be checked without them.
	if len(unfit) > 0 && (slices.ContainsFunc(unfit, func(p compile.Problem) bool { return p.UnknownField == "" }) || json.Unmarshal(data, spec) != nil || len(spec.Tasks) == 0) {
		return nil, unfit
	}
	if len(spec.Tasks) == 0 {
		return nil, compile.Problems{{Field: "tasks", Message: "missing; a graph needs at least one task"}}
	}
	var problems compile.Problems
	def := analyse(spec, outer, site{problems: &problems})
	if len(unfit)+len(problems) == 0 {
		problems = checkRemote(def, nil, remoteContext{claims: outer.Claims}).problems
	}
	return def, append(unfit, withoutEchoes(unfit, problems)...)
}

// checker checks one graph, and fills in its definition.
type checker struct {
	*definition
	params       map[string]tektonv1.ParamSpec
	workspaces   []string
	checkedTasks map[string]checkedTask
}

// analyse checks a decoded spec, reports its problems to root, and returns its definition.
func analyse(spec *v1alpha1.GraphSpec, outer compile.Outer, root site) *definition {
	c := checker{
		definition:   &definition{GraphSpec: spec, byName: map[string]*task{}, programs: map[string]*expr.Program{}},
		params:       map[string]tektonv1.ParamSpec{},
		workspaces:   slices.Clone(outer.Workspaces),
		checkedTasks: map[string]checkedTask{},
	}
	maps.Copy(c.params, outer.Params)
	c.declare(root)
	c.checkSettings(root)
	c.checkConcurrencyAndResume(root)
	c.checkArtifactStore(root)
	for _, t := range c.all {
		at := root.atTask(t)
		at.reader, at.inFinally = &t.reader, t.isFinally
		c.checkTask(t, at)
	}
	for _, t := range c.all {
		if c.checkHandled(t, root.atTask(t)); t.Service {
			c.checkService(t, root.atTask(t))
		}
	}
	c.checkResults(root)
	c.checkCycles(root)
	return c.definition
}

func (c *checker) declare(root site) {
	root.unique("params", c.Params.GetNames())
	for i := range c.Params {
		param := &c.Params[i]
		param.SetDefaults(context.Background())
		root.at("params[%d]", i).reportTektonErrors(param.ValidateType(compile.TektonContext()))
		if param.Default != nil && len(param.Enum) > 0 && !strings.Contains(param.Default.StringVal, "$(") {
			root.at("params[%d].default", i).oneOf(param.Default.StringVal, param.Enum...)
		}
		c.params[param.Name] = *param
	}
	names := namesOf(c.Workspaces, func(w tektonv1.PipelineWorkspaceDeclaration) string { return w.Name })
	root.unique("workspaces", names)
	c.workspaces = append(c.workspaces, names...)

	for _, stage := range []struct {
		field string
		tasks []v1alpha1.GraphTask
	}{{"tasks", c.Tasks}, {"finally", c.Finally}} {
		for i := range stage.tasks {
			t := &task{GraphTask: &stage.tasks[i], field: fmt.Sprintf("%s[%d]", stage.field, i), isFinally: stage.field == "finally"}
			if c.byName[t.Name] != nil {
				root.at("%s.name", t.field).report("another task is named %q; rename one", t.Name)
			}
			c.all, c.byName[t.Name] = append(c.all, t), t
		}
	}
}

func (c *checker) checkSettings(root site) {
	for i, param := range c.Params {
		if param.Default != nil {
			at := root.at("params[%d].default", i)
			at.inDefault = true
			c.checkReferences(at, treeOf(param.Default))
		}
	}
	root.at("parallelism").atLeast(c.Parallelism, 0)
	checkOnFailure(root, c.OnFailure)
	root.at("workers").atLeast(c.Workers, 0)
	if c.Timeouts != nil {
		root.at("timeouts.tasks").duration(c.Timeouts.Tasks)
		root.at("timeouts.finally").duration(c.Timeouts.Finally)
	}
	c.checkReferences(root.at("podTemplate"), treeOf(c.PodTemplate))
}

func checkOnFailure(s site, value v1alpha1.OnFailure) {
	s.at("onFailure").oneOf(string(value), string(v1alpha1.OnFailureDrain), string(v1alpha1.OnFailureCancel), string(v1alpha1.OnFailureContinue))
}

var resultName = regexp.MustCompile(tektonv1.ResultNameFormat)

func (c *checker) checkResults(root site) {
	root.unique("results", resultNames(c.GraphSpec))
	for i, result := range c.Results {
		at := root.at("results[%d]", i)
		at.reader, at.seesFinally, at.inFinally = &c.results, true, true
		if result.Name != "" && !resultName.MatchString(result.Name) {
			at.at("name").report("%q is not a result name; use letters, digits, '-', '_' and '.'", result.Name)
		}
		at.at("type").oneOf(string(result.Type), "string", "array", "object")
		c.checkValueOrCEL(at, result.Value, result.CEL)
	}
}

func (c *checker) checkValueOrCEL(at site, value *tektonv1.ParamValue, source string) {
	valid := at.checkExactlyOne(map[string]bool{"value": value != nil, "cel": source != ""})
	switch {
	case !valid:
	case value != nil:
		c.checkReferences(at.at("value"), treeOf(value))
	default:
		c.checkCEL(at.at("cel"), source, cel.DynType, nil)
	}
}

// checkCycles reports the first cycle of tasks that wait for each other.
func (c *checker) checkCycles(root site) {
	found := cycle.Find(namesOf(c.all, func(t *task) string { return t.Name }), func(name string) []string {
		if t := c.byName[name]; t != nil {
			return t.dependencies()
		}
		return nil // checkOrdering reports an unknown task
	})
	if found != nil {
		root.atTask(c.byName[found[0]]).report("these tasks wait for each other: %s; remove a runAfter or a reference", strings.Join(found, " -> "))
	}
}

package graph

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// Check lists the faults of a Graph's spec, given as JSON.
func Check(spec []byte) compile.Problems { return CheckEmbedded(spec, compile.Outer{}) }

// CheckEmbedded is Check for a spec that is embedded in a run.
func CheckEmbedded(spec []byte, outer compile.Outer) compile.Problems {
	_, problems := load(spec, outer)
	return problems
}

func load(data []byte, outer compile.Outer) (*definition, compile.Problems) {
	spec := &v1alpha1.GraphSpec{}
	if problems := strict.Decode(data, spec); len(problems) > 0 {
		return nil, problems
	}
	if len(spec.Tasks) == 0 {
		return nil, compile.Problems{{Field: "tasks", Message: "missing; a graph needs at least one task"}}
	}
	var problems compile.Problems
	def := analyse(spec, outer, site{problems: &problems})
	if len(problems) == 0 {
		problems = checkRemote(def, nil, remoteContext{claims: outer.Claims}).problems
	}
	return def, problems
}

// site is a field under check, with what may be referenced there.
type site struct {
	problems *compile.Problems
	field    string
	taskName string
	// reader records references to tasks. Without one, they are not allowed.
	reader *reader
	// seesFinally is set for a graph's results, and inFinally for finally and those results.
	seesFinally, inFinally bool
	hasItem                bool
	// heldLocks are those of the enclosing tasks.
	heldLocks []v1alpha1.Lock
}

func (s site) at(format string, args ...any) site {
	s.field = strings.TrimPrefix(s.field+"."+fmt.Sprintf(format, args...), ".")
	return s
}

func (s site) report(format string, args ...any) {
	*s.problems = append(*s.problems, compile.Problem{Field: s.field, Task: s.taskName, Message: fmt.Sprintf(format, args...)})
}

// reportTektonErrors reports the findings of Tekton's own validation.
func (s site) reportTektonErrors(err *apis.FieldError) {
	for _, problem := range compile.TektonProblems(err) {
		at := s
		if problem.Field != "" {
			at = s.at("%s", problem.Field)
		}
		at.report("%s", problem.Message)
	}
}

// suggest is strict.Suggest among names that a graph declares, of which there may be thousands.
func (s site) suggest(unknown string, known iter.Seq[string]) string {
	if s.problems.Full() {
		return ""
	}
	return strict.Suggest(unknown, slices.Sorted(known))
}

func (s site) oneOf(value string, choices ...string) {
	if value != "" && !slices.Contains(choices, value) {
		s.report("unknown value %q; %s", value, strict.Suggest(value, choices))
	}
}

func (s site) atLeast(value *int, least int) {
	if value != nil && *value < least {
		s.report("is %d; make it %d or more", *value, least)
	}
}

func (s site) duration(value *metav1.Duration) {
	if compile.Duration(value) < 0 {
		s.report("is %s; make it 0s or more", value.Duration)
	}
}

// checkExactlyOne takes the names of alternative fields, each with whether it is set.
func (s site) checkExactlyOne(fields map[string]bool) bool {
	all := slices.Sorted(maps.Keys(fields))
	set := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !fields[name] })
	switch len(set) {
	case 0:
		s.report("set one of: %s", strings.Join(all, ", "))
	case 1:
		return true
	default:
		s.report("%s are set together; keep one", strings.Join(set, " and "))
	}
	return false
}

// unique reports a name that is missing, or that an earlier entry has.
func (s site) unique(list string, names []string) {
	seen := map[string]bool{}
	for i, name := range names {
		if at := s.at("%s[%d].name", list, i); name == "" {
			at.report("missing; give it a name")
		} else if seen[name] {
			at.report("%q is there twice; rename or remove one", name)
		}
		seen[name] = true
	}
}

// checker checks one graph, and fills in its definition.
type checker struct {
	*definition
	params       map[string]tektonv1.ParamSpec
	workspaces   []string
	checkedTasks map[string]checkedTask
}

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
	for _, t := range c.all {
		at := root.at("%s", t.field)
		at.taskName, at.reader, at.inFinally = t.Name, &t.reader, t.isFinally
		c.checkTask(t, at)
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
			c.checkReferences(root.at("params[%d].default", i), treeOf(param.Default))
		}
	}
	root.at("parallelism").atLeast(c.Parallelism, 0)
	checkOnFailure(root, c.OnFailure)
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
	switch {
	case !at.checkExactlyOne(map[string]bool{"value": value != nil, "cel": source != ""}):
	case value != nil:
		c.checkReferences(at.at("value"), treeOf(value))
	default:
		c.checkCEL(at.at("cel"), source, cel.DynType, nil)
	}
}

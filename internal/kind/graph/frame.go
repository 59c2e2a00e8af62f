package graph

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// inherited is what a graph hands down to its tasks, and they to the graphs inside them.
type inherited struct {
	// name is $(context.pipeline.name).
	name           string
	serviceAccount string
	podTemplate    *pod.Template
	onFailure      v1alpha1.OnFailure
	// defaultTimeout is the timeout of a child that has none, so that the cluster's default does not cut it short.
	defaultTimeout *metav1.Duration
	inFinally      bool
	neverReuse     bool
	// inRepeat is set inside a task with repeat, where each round must look again.
	inRepeat bool
	// index is the position of the innermost iteration, as a label.
	index string
	// target is the cluster of a task that names none. The zero value is the hub.
	target plan.Target
}

// call is what a graph is started with.
type call struct {
	inherited
	params     map[string]plan.Value
	workspaces map[string]children.Workspace
	// parallelism is the default bound, and maxParallelism the calling task's.
	parallelism, maxParallelism int
	// overridesOnFailure is set when the calling task names one, which wins over the graph's own.
	overridesOnFailure bool
	// origin names a referenced definition, and assumesInputs is compile.Preview's.
	origin        string
	assumesInputs bool
	// outermost is set for the run's own graph.
	outermost bool
	// remoteChecked is set where the survey of an enclosing graph has covered this one.
	remoteChecked bool
}

func (c call) outer() compile.Outer {
	outer := compile.Outer{Params: map[string]tektonv1.ParamSpec{}, Workspaces: slices.Sorted(maps.Keys(c.workspaces))}
	for name := range c.params {
		outer.Params[name] = tektonv1.ParamSpec{Name: name}
	}
	for _, name := range outer.Workspaces {
		if c.workspaces[name].PersistentVolumeClaim != nil {
			outer.Claims = append(outer.Claims, name)
		}
	}
	return outer
}

// frame is one running instance of a definition.
type frame struct {
	*compiler
	def *definition
	inherited
	params     map[string]plan.Value
	workspaces map[string]children.Workspace
}

func (c *compiler) bind(def *definition, call call) (*frame, error) {
	f := &frame{compiler: c, def: def, inherited: call.inherited, params: maps.Clone(call.params), workspaces: call.workspaces}
	if call.assumesInputs {
		f.assumeInputs()
	}
	for _, declared := range def.Workspaces {
		if _, bound := f.workspaces[declared.Name]; !bound && !declared.Optional {
			return nil, fmt.Errorf("workspace %q is not bound; bind it, or declare it optional", declared.Name)
		}
	}
	if err := f.bindParams(); err != nil {
		return nil, err
	}
	if def.OnFailure != "" && !call.overridesOnFailure {
		f.onFailure = def.OnFailure
	}
	if def.Timeouts != nil && def.Timeouts.Tasks != nil {
		f.defaultTimeout = def.Timeouts.Tasks
	}
	var err error
	f.podTemplate, err = f.evaluator().mergePodTemplate(def.PodTemplate)
	return f, err
}

// errUnsetParam is a default's reference to a param whose own default is still to come.
var errUnsetParam = errors.New("the param has no value")

func (f *frame) bindParams() error {
	var defaulted []tektonv1.ParamSpec
	for _, declared := range f.def.Params {
		given, ok := f.params[declared.Name]
		switch {
		case ok && f.previewing() && containsStandIn(given):
		case ok:
			value, err := convertParam(declared, given)
			if err != nil {
				return fmt.Errorf("param %q: %w", declared.Name, err)
			}
			f.params[declared.Name] = value
		case declared.Default == nil:
			return fmt.Errorf("param %q has no value; pass it, or give it a default", declared.Name)
		default:
			defaulted = append(defaulted, declared)
		}
	}
	// Defaults may use each other, in any order.
	for len(defaulted) > 0 {
		var later []tektonv1.ParamSpec
		for _, declared := range defaulted {
			switch value, err := f.evaluator().expander().Value(children.FromTekton(*declared.Default)); {
			case errors.Is(err, errUnsetParam):
				later = append(later, declared)
			case err != nil:
				return fmt.Errorf("the default of param %q: %w", declared.Name, err)
			default:
				f.params[declared.Name] = value
			}
		}
		if len(later) == len(defaulted) {
			return fmt.Errorf("the default of param %q depends on itself; pass a value, or break the cycle", later[0].Name)
		}
		defaulted = later
	}
	return nil
}

// convertParam gives a value its declared type. JSON text passes for an array or object and the
// reverse, because Tekton decides by a custom task's text, not its declaration, which it sends.
func convertParam(declared tektonv1.ParamSpec, value plan.Value) (plan.Value, error) {
	if declared.Type != tektonv1.ParamTypeArray && declared.Type != tektonv1.ParamTypeObject {
		if text := value.String(); len(declared.Enum) > 0 && !slices.Contains(declared.Enum, text) {
			return plan.Value{}, fmt.Errorf("got %s; use one of: %s", expr.Excerpt(value), strings.Join(declared.Enum, ", "))
		}
		return plan.Text(value.String()), nil
	}
	converted := children.ToTekton(expr.Structured(value))
	if converted.Type != declared.Type {
		return plan.Value{}, fmt.Errorf("got %s; pass an %s", expr.Excerpt(value), declared.Type)
	}
	for _, key := range slices.Sorted(maps.Keys(declared.Properties)) {
		if _, given := converted.ObjectVal[key]; given || declared.Type != tektonv1.ParamTypeObject {
			continue
		}
		fallback, has := ptr.Deref(declared.Default, tektonv1.ParamValue{}).ObjectVal[key]
		if !has {
			return plan.Value{}, fmt.Errorf("key %q has no value; pass it, or give it a default", key)
		}
		converted.ObjectVal[key] = fallback
	}
	return children.FromTekton(converted), nil
}

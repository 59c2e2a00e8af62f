package graph

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// inherited is what a graph passes down to its tasks, and they to the graphs inside them.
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
	// inRepeat is set inside a task with repeat, where each round must run again rather than use a cache.
	inRepeat bool
	// inServiceUser is set inside a task that uses a service, where a cache hit would leave the service empty.
	inServiceUser bool
	// index is that of the innermost iteration, as the value of a label.
	index string
	// target is the cluster of a task that names none. The zero value is the hub.
	target plan.Target
	// path is that of the enclosing task, without selectors. pool is the innermost, and has no Size if there is none.
	path string
	pool plan.Pool
	// round lists the number of the attempt of each enclosing task.
	round string
	// repeats lists how often each has succeeded before.
	repeats string
	// deleted lists the kinds of object that this graph, or one around it, has a task delete.
	deleted []string
}

// call contains the arguments with which a graph is started, by the run itself or by a task of another graph.
type call struct {
	inherited
	params     map[string]plan.Value
	workspaces map[string]children.Workspace
	// parallelism applies if the graph sets none. maxParallelism is the calling task's, and caps either. Zero is no limit.
	parallelism, maxParallelism int
	// overridesOnFailure is set when the calling task has onFailure, which overrides the graph's own.
	overridesOnFailure bool
	// overridesWorkers is the same for workers.
	overridesWorkers bool
	// origin describes the definition, if it was referenced by name.
	origin string
	// assumesInputs is compile.Preview.AssumeInputs.
	assumesInputs bool
	// configMaps has the values for the defaults of params.
	configMaps map[plan.Request]string
	// outermost is set for the run's own graph.
	outermost bool
	// remoteChecked is set if checkRemote has already covered this graph as part of an enclosing one.
	remoteChecked bool
}

// outer returns the params and workspaces that an embedded spec may use without declaring them.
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

// frame is one running instance of a definition, with its params and workspaces bound.
type frame struct {
	*compiler
	def *definition
	inherited
	params     map[string]plan.Value
	workspaces map[string]children.Workspace
	configMaps map[plan.Request]string
}

func (c *compiler) bind(def *definition, call call) (*frame, error) {
	f := &frame{compiler: c, def: def, inherited: call.inherited, params: maps.Clone(call.params), workspaces: call.workspaces, configMaps: call.configMaps}
	f.deleted = slices.Concat(f.deleted, def.deletedKinds())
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
	if def.Workers != nil && !call.overridesWorkers {
		f.pool = plan.Pool{Name: f.path, Size: *def.Workers}
	}
	if def.Timeouts != nil && def.Timeouts.Tasks != nil {
		f.defaultTimeout = def.Timeouts.Tasks
	}
	var err error
	f.podTemplate, err = f.evaluator().mergePodTemplate(def.PodTemplate)
	return f, err
}

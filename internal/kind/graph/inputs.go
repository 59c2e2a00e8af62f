package graph

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/compile/agentstep"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/snapshot"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// inputs is what a task passes to its child or nested graph, with every reference replaced.
type inputs struct {
	inherited
	locks []plan.Lock
	cache *plan.Cache
	// timeout goes in the child's spec.
	timeout *metav1.Duration
	params  tektonv1.Params
	// workspaces are named as the child or the nested graph declares them.
	workspaces []children.Workspace
	// pipeline is the snapshot of the Pipeline that the task's pipelineRef names.
	pipeline snapshot.Pipeline
	// data is set if the task passes files or large values.
	data *agentstep.Task
	// defaultEnv is that of Tekton's default pod template, for a task in a worker.
	defaultEnv []corev1.EnvVar
	// resumed is the run that this one resumes, for a resource task.
	resumed types.UID
}

func (e *evaluator) inputs() (in inputs, err error) {
	t := e.task
	in.inherited = e.inherited
	in.neverReuse = e.neverReuse || t.Reuse == v1alpha1.ReuseNever
	in.path, in.round = path.Join(e.path, t.Name), e.round+"/"+strconv.Itoa(e.tries.Total)
	in.repeats = e.repeats + "/" + strconv.Itoa(e.tries.Succeeded)
	if t.Workers != nil {
		in.pool = plan.Pool{Name: in.path, Size: *t.Workers}
	}
	in.onFailure = cmp.Or(t.OnFailure, e.onFailure)
	in.defaultTimeout, in.timeout = cmp.Or(t.Timeout, e.defaultTimeout), cmp.Or(t.Timeout, withMargin(e.defaultTimeout))
	// A service runs for as long as it is used.
	if t.Service {
		in.timeout = &metav1.Duration{}
	}
	if in.serviceAccount, err = e.expander().Text(t.ServiceAccountName); err != nil {
		return in, fmt.Errorf("serviceAccountName: %w", err)
	}
	in.serviceAccount = cmp.Or(in.serviceAccount, e.serviceAccount)
	if in.podTemplate, err = e.mergePodTemplate(t.PodTemplate); err != nil {
		return in, err
	}
	if in.params, err = e.taskParams(); err != nil {
		return in, err
	}
	if t.passesData() {
		if in.data, err = (dataFields{e}).evaluate(); err != nil {
			return in, err
		}
	}
	in.workspaces, err = e.taskWorkspaces()
	return in, err
}

// withMargin adds a minute to a graph's timeout, for use by a child. With equal timeouts the child could time out just before
// its graph, which would look like a failure to retry.
func withMargin(timeout *metav1.Duration) *metav1.Duration {
	if timeout == nil || timeout.Duration == 0 {
		return timeout
	}
	return &metav1.Duration{Duration: timeout.Duration + time.Minute}
}

func (e *evaluator) mergePodTemplate(own *pod.Template) (*pod.Template, error) {
	if own == nil {
		return e.podTemplate, nil
	}
	template, err := expanded(e.expander(), "podTemplate", own)
	return pod.MergePodTemplateWithDefault(template, e.podTemplate), err
}

func (e *evaluator) taskParams() (tektonv1.Params, error) {
	var params tektonv1.Params
	if e.iteration != nil && e.task.ForEach == nil {
		combination := e.iteration.item.Fields
		for _, name := range slices.Sorted(maps.Keys(combination)) {
			params = append(params, tektonv1.Param{Name: name, Value: children.ToTekton(combination[name])})
		}
	}
	for _, param := range e.task.Params {
		value, err := e.valueOrCEL(param.Value, param.CEL)
		if _, missing := errors.AsType[*missingResultError](err); missing && param.Default != nil {
			value, err = e.valueOrCEL(param.Default, "")
		}
		if err != nil {
			return nil, fmt.Errorf("param %q: %w", param.Name, err)
		}
		params = append(params, tektonv1.Param{Name: param.Name, Value: children.ToTekton(value)})
	}
	return params, nil
}

// outerName returns the graph's name for the workspace that a task binds.
func outerName(binding tektonv1.WorkspacePipelineTaskBinding) string {
	return cmp.Or(binding.Workspace, binding.Name)
}

func (e *evaluator) taskWorkspaces() ([]children.Workspace, error) {
	var workspaces []children.Workspace
	for _, binding := range e.task.Workspaces {
		w, bound := e.workspaces[outerName(binding)]
		if !bound {
			continue // optional, and left out
		}
		subPath, err := e.expander().Text(binding.SubPath)
		if err != nil {
			return nil, fmt.Errorf("workspace %q: subPath: %w", binding.Name, err)
		}
		if subPath != "" {
			// path.Join resolves "..", which could lead out of the part of the volume that the graph was given.
			if !filepath.IsLocal(strings.TrimLeft(subPath, "/") + "/.") {
				return nil, fmt.Errorf("workspace %q: subPath %q leaves the workspace; write a path inside it", binding.Name, subPath)
			}
			if w.SubPath != "" {
				subPath = path.Join(w.SubPath, subPath)
			}
			w.SubPath = subPath
		}
		w.Name = binding.Name
		workspaces = append(workspaces, w)
	}
	return workspaces, nil
}

func (in inputs) bindings() []tektonv1.WorkspaceBinding {
	var bindings []tektonv1.WorkspaceBinding
	for _, w := range in.workspaces {
		bindings = append(bindings, w.WorkspaceBinding)
	}
	return bindings
}

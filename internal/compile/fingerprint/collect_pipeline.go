package fingerprint

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/expr"
	kfptekton "weft.dev/weft/pkg/apis/kfptekton/v1alpha1"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// outline is what the collector reads of a Pipeline, a Graph, a PipelineLoop or an ExitHandler. They use the same field names.
type outline struct {
	Params      []param        `json:"params"`
	Tasks       []outlinedTask `json:"tasks"`
	Finally     []outlinedTask `json:"finally"`
	PodTemplate *pod.Template  `json:"podTemplate"`
	// IterateParam has a different value in each iteration of a PipelineLoop.
	IterateParam string `json:"iterateParam"`
	body
}

type outlinedTask struct {
	Name        string                                  `json:"name"`
	Params      []param                                 `json:"params"`
	Matrix      *tektonv1.Matrix                        `json:"matrix"`
	Workspaces  []tektonv1.WorkspacePipelineTaskBinding `json:"workspaces"`
	PodTemplate *pod.Template                           `json:"podTemplate"`
	body
}

type body struct {
	TaskRef      *tektonv1.TaskRef      `json:"taskRef"`
	TaskSpec     *tektonv1.EmbeddedTask `json:"taskSpec"`
	PipelineRef  *tektonv1.PipelineRef  `json:"pipelineRef"`
	PipelineSpec *outline               `json:"pipelineSpec"`
	GraphRef     *v1alpha1.GraphRef     `json:"graphRef"`
	GraphSpec    *outline               `json:"graphSpec"`
	GraphFrom    json.RawMessage        `json:"graphFrom"`
}

// param is either a declared param, with a Default, or a passed one, with a Value unless CEL computes it.
type param struct {
	Name    string               `json:"name"`
	Value   *tektonv1.ParamValue `json:"value"`
	Default *tektonv1.ParamValue `json:"default"`
}

func declared(specs tektonv1.ParamSpecs) []param {
	params := make([]param, len(specs))
	for i, spec := range specs {
		params[i] = param{Name: spec.Name, Default: spec.Default}
	}
	return params
}

func outlineOf(spec *tektonv1.PipelineSpec) *outline {
	if spec == nil {
		return nil
	}
	return &outline{Params: declared(spec.Params), Tasks: outlinesOf(spec.Tasks), Finally: outlinesOf(spec.Finally)}
}

func outlinesOf(tasks []tektonv1.PipelineTask) []outlinedTask {
	outlined := make([]outlinedTask, len(tasks))
	for i, task := range tasks {
		outlined[i] = outlinedTask{Name: task.Name, Matrix: task.Matrix, Workspaces: task.Workspaces, body: body{
			TaskRef: task.TaskRef, TaskSpec: task.TaskSpec, PipelineRef: task.PipelineRef, PipelineSpec: outlineOf(task.PipelineSpec),
		}}
		for _, passed := range task.Params {
			outlined[i].Params = append(outlined[i].Params, param{Name: passed.Name, Value: &passed.Value})
		}
	}
	return outlined
}

// placeholder is the value of a param that only the run will know.
func placeholder(name string) tektonv1.ParamValue {
	return *tektonv1.NewStructuredValues("$(" + name + ")")
}

func (c *collector) addOutline(o *outline, in scope) {
	for _, declared := range o.Params {
		if _, passed := in.params[declared.Name]; passed || declared.Default == nil {
			continue
		}
		for _, r := range expr.ReferencesIn(children.FromTekton(*declared.Default)) {
			if r.Part(0) == compile.ConfigMapsVariable {
				c.addConfigMapKey(r.Part(1), r.Part(2))
			}
		}
	}
	in = in.withDefaults(o.Params).withPod(o.PodTemplate)
	if o.IterateParam != "" {
		in.params = maps.Clone(in.params)
		in.set(o.IterateParam, placeholder(o.IterateParam), scope{})
	}
	c.addBody(o.body, in, in)
	around := c.inFinally
	for i, task := range slices.Concat(o.Tasks, o.Finally) {
		c.inFinally = around || i >= len(o.Tasks)
		c.addOutlinedTask(task, in)
	}
	c.inFinally = around
}

func (c *collector) addOutlinedTask(task outlinedTask, outer scope) {
	in := c.scopeOf(nil, nil, outer.serviceAccount, nil)
	in.pods = outer.pods
	// An embedded body sees the params and the workspaces around it.
	if task.TaskSpec != nil || task.PipelineSpec != nil || task.GraphSpec != nil {
		maps.Copy(in.params, outer.params)
		for name, mount := range outer.workspaces {
			if task.TaskSpec == nil || mentionsWorkspace(task.TaskSpec, name) {
				in.workspaces[name] = mount
			}
		}
	}
	for _, passed := range task.Params {
		in.set(passed.Name, *cmp.Or(passed.Value, new(placeholder(passed.Name))), outer)
	}
	for _, passed := range task.Matrix.GetAllParams() {
		in.set(passed.Name, placeholder(passed.Name), scope{})
	}
	for _, binding := range task.Workspaces {
		delete(in.workspaces, binding.Name)
		if mount, isClaim := outer.workspaces[cmp.Or(binding.Workspace, binding.Name)]; isClaim {
			in.workspaces[binding.Name] = subMount(mount, outer.substitute(binding.SubPath))
		}
	}
	c.addBody(task.body, outer, in.withPod(task.PodTemplate))
}

func mentionsWorkspace(task *tektonv1.EmbeddedTask, name string) bool {
	text, _ := json.Marshal(task) // API types always encode
	return bytes.Contains(text, []byte("$(workspaces."+name+"."))
}

// addBody walks whichever field of b is set. A name in a reference is resolved in the scope outer, and the body itself in the scope in.
func (c *collector) addBody(b body, outer, in scope) {
	into := func(o *outline) { c.addOutline(o, in) }
	switch {
	case b.TaskSpec.IsCustomTask():
		c.addCustomSpec(b.TaskSpec.APIVersion, b.TaskSpec.Kind, b.TaskSpec.Spec.Raw, in)
	case b.TaskSpec != nil:
		c.addTask(&b.TaskSpec.TaskSpec, in)
	case b.TaskRef.IsCustomTask():
		c.addCustomRef(b.TaskRef, outer, in)
	case b.TaskRef != nil:
		followReference(c, compile.KindTask, b.TaskRef.Name, b.TaskRef.ResolverRef, outer, in, func(task *tektonv1.TaskSpec) { c.addTask(task, in) })
	case b.PipelineRef != nil:
		followReference(c, compile.KindPipeline, b.PipelineRef.Name, b.PipelineRef.ResolverRef, outer, in, into)
	case b.GraphRef != nil:
		follow(c, cmp.Or(b.GraphRef.Kind, compile.KindGraph), outer.substitute(b.GraphRef.Name), in, into)
	case b.PipelineSpec != nil, b.GraphSpec != nil:
		into(cmp.Or(b.PipelineSpec, b.GraphSpec))
	case b.GraphFrom != nil:
		c.addOpaque(prefixContent+"what a graphFrom names", in)
	}
}

func (c *collector) addCustomRun(run *v1beta1.CustomRun) {
	var template *pod.Template
	_ = json.Unmarshal([]byte(run.Annotations[weft.PodTemplateAnnotation]), &template) // absent if there is none
	in := c.scopeOf(children.Params(run.Spec.Params), BindingsOf(run), run.Spec.ServiceAccountName, template)
	if embedded := run.Spec.CustomSpec; embedded != nil {
		c.addCustomSpec(embedded.APIVersion, embedded.Kind, embedded.Spec.Raw, in)
	} else if ref := run.Spec.CustomRef; ref != nil {
		resolver := tektonv1.ResolverRef{Resolver: tektonv1.ResolverName(ref.Resolver), Params: children.Params(ref.Params)}
		c.addCustomRef(&tektonv1.TaskRef{APIVersion: ref.APIVersion, Kind: tektonv1.TaskKind(ref.Kind), Name: ref.Name, ResolverRef: resolver}, in, in)
	}
}

// BindingsOf returns a CustomRun's workspaces in Tekton's v1 form.
func BindingsOf(run *v1beta1.CustomRun) []tektonv1.WorkspaceBinding {
	return children.Bindings(&compile.Source{Spec: run.Spec})
}

func (c *collector) addCustomRef(ref *tektonv1.TaskRef, outer, in scope) {
	if ref.Name == "" && ref.Resolver == "" {
		c.addCustomSpec(ref.APIVersion, string(ref.Kind), nil, in)
		return
	}
	followReference(c, string(ref.Kind), ref.Name, ref.ResolverRef, outer, in, func(spec *json.RawMessage) {
		c.addCustomSpec(ref.APIVersion, string(ref.Kind), *spec, in)
	})
}

// outlinedKinds are the custom tasks whose spec is an outline.
var outlinedKinds = []string{
	weft.GroupName + "/" + compile.KindGraph, tekton.GroupName + "/" + compile.KindPipeline,
	kfptekton.PipelineLoops.Group + "/" + kfptekton.KindPipelineLoop, kfptekton.ExitHandlers.Group + "/" + kfptekton.KindExitHandler,
}

func (c *collector) addCustomSpec(apiVersion, kind string, spec []byte, in scope) {
	group, _, _ := strings.Cut(apiVersion, "/")
	var o outline
	if slices.Contains(outlinedKinds, group+"/"+kind) && json.Unmarshal(spec, &o) == nil {
		c.addOutline(&o, in)
		return
	}
	c.addOpaque(fmt.Sprintf("%swhat a %.100s reads", prefixContent, kind), in)
}

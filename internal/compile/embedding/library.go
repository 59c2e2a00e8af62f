package embedding

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
)

// Library contains one run's named Tasks and Pipelines, each decoded and checked once.
type Library map[plan.Request]*definition

// definition has neither spec where a preview does not have it.
type definition struct {
	task     *tektonv1.TaskSpec
	pipeline *tektonv1.PipelineSpec
	metadata children.Metadata
	problems compile.Problems
}

// TasksOf returns the requests for the Tasks that a Pipeline names.
func TasksOf(spec *tektonv1.PipelineSpec) []plan.Request {
	var requests []plan.Request
	for _, task := range tasksOf(spec) {
		if task.TaskRef != nil {
			requests = append(requests, taskNamed(task.TaskRef.Name))
		}
	}
	return requests
}

func taskNamed(name string) plan.Request {
	return compile.DefinitionLookup(compile.KindTask).Request(name)
}

// Fetch looks up Tasks and Pipelines, then the Tasks of those Pipelines, and calls then if all of them can be sent.
func (l Library) Fetch(wanted []plan.Request, then func() plan.Body) plan.Body {
	var requests []plan.Request
	for _, request := range wanted {
		if !slices.Contains(requests, request) {
			requests = append(requests, request)
		}
	}
	if len(requests) == 0 {
		return then()
	}
	return plan.Lookup{Requests: requests, Then: func(answers [][]byte) plan.Body {
		var next []plan.Request
		for i, request := range requests {
			if l[request] == nil {
				l[request] = decode(request, answers[i])
			}
			switch found := l[request]; {
			case len(found.problems) > 0:
				return found.problems.Outcome(fmt.Sprintf("%s %q", request.Kind, request.Name))
			case found.pipeline != nil:
				next = append(next, TasksOf(found.pipeline)...)
			}
		}
		return l.Fetch(next, then)
	}}
}

func decode(request plan.Request, answer []byte) *definition {
	if answer == nil {
		return &definition{}
	}
	var stored compile.Definition
	err := json.Unmarshal(answer, &stored)
	found := &definition{metadata: children.Metadata{Labels: stored.Labels, Annotations: stored.Annotations}.Inheritable()}
	found.metadata.Labels[tekton.GroupName+"/"+strings.ToLower(request.Kind)] = path.Base(request.Name)
	switch {
	case err != nil:
	case request.Kind == compile.KindTask:
		found.task = &tektonv1.TaskSpec{}
		// Once it is embedded, Tekton no longer knows the Task's name.
		err = json.Unmarshal(bytes.ReplaceAll(stored.Spec.Raw, []byte("$(context.task.name)"), []byte(request.Name)), found.task)
		found.problems = CheckTask(found.task)
	default:
		found.pipeline = &tektonv1.PipelineSpec{}
		err = json.Unmarshal(bytes.ReplaceAll(stored.Spec.Raw, []byte("$(context.pipeline.name)"), []byte(request.Name)), found.pipeline)
		found.problems = CheckPipeline(found.pipeline)
	}
	if err != nil {
		found.problems = compile.Problems{{Message: err.Error()}}
	}
	return found
}

// Pipeline calls then with a Pipeline that has all of its Tasks embedded. That is spec, which must have passed
// CheckPipeline, or if spec is nil the Pipeline with the given name.
func (l Library) Pipeline(name string, spec *tektonv1.PipelineSpec, then func(*tektonv1.PipelineSpec, children.Metadata) plan.Body) plan.Body {
	if spec != nil {
		return l.Fetch(TasksOf(spec), func() plan.Body { return then(l.embed(spec), children.Metadata{}) })
	}
	request := compile.DefinitionLookup(compile.KindPipeline).Request(name)
	return l.Fetch([]plan.Request{request}, func() plan.Body {
		found := l[request]
		if found.pipeline == nil {
			return compile.Undecided{}
		}
		return then(l.embed(found.pipeline), found.metadata)
	})
}

func (l Library) embed(spec *tektonv1.PipelineSpec) *tektonv1.PipelineSpec {
	spec = spec.DeepCopy()
	for _, task := range tasksOf(spec) {
		if task.TaskRef == nil {
			continue
		}
		if found := l[taskNamed(task.TaskRef.Name)]; found.task != nil {
			task.TaskRef, task.TaskSpec = nil, &tektonv1.EmbeddedTask{Metadata: tektonv1.PipelineTaskMetadata(found.metadata), TaskSpec: *found.task}
			passDefaults(task)
		}
	}
	return spec
}

// passDefaults passes a Task's defaults as params. Once the Task is embedded, a Pipeline param of the same name would override them.
func passDefaults(task *tektonv1.PipelineTask) {
	passed := slices.Concat(task.Params, task.Matrix.GetAllParams()).ExtractNames()
	for _, param := range task.TaskSpec.Params {
		// A reference in a default is to the Task's own params.
		if param.Default != nil && !passed.Has(param.Name) && !strings.Contains(children.FromTekton(*param.Default).String(), "$(") {
			task.Params = append(task.Params, tektonv1.Param{Name: param.Name, Value: *param.Default})
		}
	}
}

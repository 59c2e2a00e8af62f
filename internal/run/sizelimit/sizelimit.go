// Package sizelimit finds the children that are too large to run, before they are created.
//
// Tekton stores a param once in the spec, and again wherever it substitutes it into the copy of the definition in the status.
// If that status does not fit in etcd, the run never gets one, not even for its timeout or a cancel.
// Every size here is a lower bound, so a child that could run is never refused. Nothing is substituted, only counted.
package sizelimit

import (
	"encoding/json"
	"fmt"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
)

// maxObject is etcd's limit on a request.
const maxObject = 1536 << 10

// Check returns an error if a child is too large to run. It accepts any object that is not a Tekton run.
func Check(object plan.Object) error {
	switch run := object.(type) {
	case *children.Remote:
		return Check(run.Object)
	case *tektonv1.TaskRun:
		return checkTaskRun(run)
	case *tektonv1.PipelineRun:
		return checkPipelineRun(run)
	case *v1beta1.CustomRun:
		return checkCustomRun(run)
	default:
		return nil
	}
}

func checkTaskRun(run *tektonv1.TaskRun) error {
	var rough estimate
	rough.addParams(run.Spec.Params)
	rough.addTask(run.Spec.TaskSpec, run.Spec.PodTemplate)
	if rough.small() {
		return nil
	}
	given := scope(nil).bind(run.Spec.Params)
	stored := given.stored(jsonLength(run))
	if spec := run.Spec.TaskSpec; spec != nil {
		params := given.withDefaults(spec.Params)
		if err := checkPod(spec, run.Spec.PodTemplate, params); err != nil {
			return err
		}
		stored.add(params.statusTask(spec))
	}
	return checkStored("TaskRun", stored)
}

// checkCustomRun counts the spec alone, since only the run's controller knows what the status will contain.
func checkCustomRun(run *v1beta1.CustomRun) error {
	var rough estimate
	for _, param := range run.Spec.Params {
		rough.addValue(valueOf(param.Value))
	}
	if run.Spec.CustomSpec != nil {
		rough.bytes += len(run.Spec.CustomSpec.Spec.Raw)
	}
	if rough.small() {
		return nil
	}
	params := make(tektonv1.Params, len(run.Spec.Params))
	for i, param := range run.Spec.Params {
		params[i] = tektonv1.Param{Name: param.Name, Value: valueOf(param.Value)}
	}
	return checkStored("CustomRun", scope(nil).bind(params).stored(jsonLength(run)))
}

func valueOf(old v1beta1.ParamValue) tektonv1.ParamValue {
	return tektonv1.ParamValue{Type: tektonv1.ParamType(old.Type), StringVal: old.StringVal, ArrayVal: old.ArrayVal, ObjectVal: old.ObjectVal}
}

func checkStored(kind string, stored size) error {
	if stored.json <= maxObject {
		return nil
	}
	subject := "the " + kind
	if kind != "CustomRun" {
		subject += ", with the copy of its definition that Tekton puts in its status,"
	}
	return stored.exceeds(subject, stored.json, "etcd stores at most", maxObject)
}

// exceeds blames the param with the largest share, if that share matters.
func (s size) exceeds(subject string, bytes int, rule string, limit int) error {
	cause, remedy := "", "move the large text into the image or a workspace"
	if s.param != "" && (s.share >= bytes-limit || s.share >= bytes/10) {
		cause, remedy = fmt.Sprintf("param %.253q is too large: ", s.param), "pass the value as a file, in a workspace or an artifact, or in a Graph with inputs[].value"
	}
	return fmt.Errorf("%s%s would take %d bytes or more, and %s %d; %s", cause, subject, bytes, rule, limit, remedy)
}

// jsonLength is what a value takes in a custom resource, where "<" is six bytes.
func jsonLength(value any) int {
	encoded, _ := json.Marshal(value) // what does not encode counts as nothing here, and fails at the Create
	return len(encoded)
}

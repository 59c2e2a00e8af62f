package graph

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

func (e *evaluator) resourceStep() (step requestStep, err error) {
	written := e.task.Resource
	request := data.ResourceRequest{Action: string(written.Action), Results: map[string]data.Expression{}, Limits: e.requestLimits()}
	if request.Manifest, err = e.expandData(treeOf(written.Manifest)); err != nil {
		return step, fmt.Errorf("manifest: %w", err)
	}
	if metadata := request.Manifest.Fields["metadata"].Fields; metadata["name"].Text+metadata["generateName"].Text == "" ||
		metadata["name"].Text == "" && written.Action != v1alpha1.ResourceCreate {
		return step, errors.New("manifest.metadata.name came to nothing; give it a value")
	}
	if written.JSONPatch != nil {
		var patch plan.Value
		if patch, err = e.expandData(treeOf(written.JSONPatch)); err != nil {
			return step, fmt.Errorf("jsonPatch: %w", err)
		}
		request.JSONPatch = patch.JSON()
	}
	if request.SucceedWhen, err = e.forAgent(written.SucceedWhen); err != nil {
		return step, fmt.Errorf("succeedWhen: %w", err)
	}
	if request.FailWhen, err = e.forAgent(written.FailWhen); err != nil {
		return step, fmt.Errorf("failWhen: %w", err)
	}
	for i, result := range written.Results {
		if request.Results[result.Name], err = e.forAgent(result.CEL); err != nil {
			return step, fmt.Errorf("results[%d]: %w", i, err)
		}
	}
	step, err = newRequestStep(data.CommandResource, request)
	step.small, step.large = []string{data.NameResult}, resourceResults(written)
	for _, variable := range [][2]string{
		{data.NamespaceVariable, "metadata.namespace"}, {data.PodNameVariable, "metadata.name"}, {data.PodUIDVariable, "metadata.uid"},
		{data.NodeVariable, "metadata.annotations['" + data.NodeAnnotation + "']"},
		{data.ResumedNodeVariable, "metadata.annotations['" + data.ResumedNodeAnnotation + "']"},
	} {
		step.env = append(step.env, corev1.EnvVar{Name: variable[0], ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: variable[1]}}})
	}
	return step, err
}

func resourceResults(resource *v1alpha1.ResourceTask) []string {
	return namesOf(resource.Results, func(result v1alpha1.ResourceResult) string { return result.Name })
}

func kindOf(resource *v1alpha1.ResourceTask) string {
	return treeOf(resource.Manifest).Fields["kind"].Text
}

// deletedKinds lists the kinds of object that the definition's tasks delete, also in embedded graphs.
func (d *definition) deletedKinds() (kinds []string) {
	for _, t := range d.all {
		if t.nested != nil {
			kinds = append(kinds, t.nested.deletedKinds()...)
		} else if t.Resource != nil && t.Resource.Action == v1alpha1.ResourceDelete {
			kinds = append(kinds, kindOf(t.Resource))
		}
	}
	return kinds
}

// whyObjectMayBeGone says why a success that made an object is not to be reused, as when finally deletes that. It returns "" for any other.
func (e *evaluator) whyObjectMayBeGone() string {
	resource := e.task.Resource
	if resource == nil || !slices.Contains(e.deleted, kindOf(resource)) {
		return ""
	}
	return fmt.Sprintf("its Graph also deletes a %s", kindOf(resource))
}

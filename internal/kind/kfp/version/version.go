// Package version names the versions of a KFPPipeline, and says which one a run gets.
package version

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"knative.dev/pkg/kmeta"

	"weft.dev/weft/internal/core/contenthash"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// Content returns what a version keeps of a spec: all that decides what a run does.
func Content(spec v1alpha1.KFPPipelineSpec) v1alpha1.KFPPipelineSpec {
	spec.Retention, spec.VersionLimit = nil, nil
	return spec
}

// Of returns a spec's version. That of a source is known before it is compiled.
func Of(spec v1alpha1.KFPPipelineSpec) (string, error) { return contenthash.Of(Content(spec)) }

// ObjectName returns the name of a version's KFPPipelineVersion.
func ObjectName(pipeline, version string) string {
	if name := pipeline + "." + version; len(name) <= validation.DNS1123SubdomainMaxLength {
		return name
	}
	return kmeta.ChildName(strings.ReplaceAll(pipeline+"-"+version, ".", "-"), "")
}

// Split reads NAME or NAME:VERSION.
func Split(reference string) (pipeline, version string, err error) {
	pipeline, version, pinned := strings.Cut(reference, ":")
	if len(validation.IsDNS1123Subdomain(pipeline)) > 0 || pinned && len(validation.IsDNS1123Subdomain(version)) > 0 {
		err = errors.New("that is not an object's name; write NAME or NAME:VERSION, in lower-case letters, digits, '-' and '.'")
	}
	return pipeline, version, err
}

// ErrCompiling means that runs must wait, since they would otherwise get the code from before an edit.
var ErrCompiling = errors.New("it is being compiled")

// Current returns the version that the runs of a pipeline with a source get. After a failure, that is the last good one.
func Current(pipeline *v1alpha1.KFPPipeline) (string, error) {
	switch ready := meta.FindStatusCondition(pipeline.Status.Conditions, v1alpha1.ConditionReady); {
	case ready == nil || ready.Status == metav1.ConditionUnknown || pipeline.Status.ObservedGeneration != pipeline.Generation:
		return "", ErrCompiling
	case pipeline.Status.Version == "":
		// A traceback ends with its cause.
		return "", fmt.Errorf("it has never compiled, and its condition Ready ends: %s", ready.Message[strings.LastIndex(ready.Message, "\n")+1:])
	default:
		return pipeline.Status.Version, nil
	}
}

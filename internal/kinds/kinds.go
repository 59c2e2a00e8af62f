// Package kinds lists the custom tasks that Weft serves.
package kinds

import (
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/graph"
	"weft.dev/weft/internal/compile/managedjob"
	"weft.dev/weft/internal/compile/pipeline"
	"weft.dev/weft/internal/status"
	jobsmanager "weft.dev/weft/pkg/apis/jobsmanager/v1beta1"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

var compilers = map[metav1.TypeMeta]compile.Compiler{
	{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: compile.KindGraph}: graph.Compile,
	{APIVersion: "tekton.dev/v1", Kind: compile.KindPipeline}:                   pipeline.Compile,
	{APIVersion: "tekton.dev/v1beta1", Kind: compile.KindPipeline}:              pipeline.Compile,

	{APIVersion: jobsmanager.SchemeGroupVersion.String(), Kind: jobsmanager.Kind}: managedjob.Compile,
}

// CompilerFor gives the compiler of a CustomRun's kind, or nil if the run is another controller's.
func CompilerFor(spec *v1beta1.CustomRunSpec) compile.Compiler {
	return compilers[compile.TypeOf(spec)]
}

var dialects = map[metav1.TypeMeta]status.Dialect{}

// DialectFor gives the wording of a CustomRun's status. The zero Dialect is Weft's own.
func DialectFor(spec *v1beta1.CustomRunSpec) status.Dialect { return dialects[compile.TypeOf(spec)] }

package kinds

import (
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/graph"
	"weft.dev/weft/internal/compile/managedjob"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/plan"
	jobsmanager "weft.dev/weft/pkg/apis/jobsmanager/v1beta1"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// Checker lists the faults of a spec, given as JSON, with no run. Answer gives nil for a definition that is not at hand.
type Checker func(spec []byte, outer graph.Outer, answer func(plan.Question) []byte) compile.Problems

var checkers = map[metav1.TypeMeta]Checker{
	{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: compile.KindGraph}: graph.CheckAmong,
	{APIVersion: "tekton.dev/v1", Kind: compile.KindPipeline}:                   checkPipeline,
	{APIVersion: "tekton.dev/v1beta1", Kind: compile.KindPipeline}:              checkPipeline,

	{APIVersion: jobsmanager.SchemeGroupVersion.String(), Kind: jobsmanager.Kind}: checkManagedJob,
}

// CheckerFor gives the checker of a custom task's kind, or nil if the kind is another controller's.
func CheckerFor(kind metav1.TypeMeta) Checker { return checkers[kind] }

// checkPipeline is all that the compiler checks. Tekton judges the rest when the child is created.
func checkPipeline(spec []byte, _ graph.Outer, _ func(plan.Question) []byte) compile.Problems {
	return strict.Decode(spec, &tektonv1.PipelineSpec{})
}

func checkManagedJob(spec []byte, _ graph.Outer, _ func(plan.Question) []byte) compile.Problems {
	_, problems := managedjob.Read("", spec)
	return problems
}

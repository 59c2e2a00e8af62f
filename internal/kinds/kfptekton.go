package kinds

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/celtask"
	"weft.dev/weft/internal/compile/exithandler"
	"weft.dev/weft/internal/compile/graph"
	"weft.dev/weft/internal/compile/pipelineloop"
	"weft.dev/weft/internal/dialect"
	"weft.dev/weft/internal/plan"
	kfptekton "weft.dev/weft/pkg/apis/kfptekton/v1alpha1"
)

func init() {
	kind := func(name string) metav1.TypeMeta {
		return metav1.TypeMeta{APIVersion: kfptekton.SchemeGroupVersion.String(), Kind: name}
	}
	loop, handler := kind(kfptekton.KindPipelineLoop), kind(kfptekton.KindExitHandler)
	compilers[loop], checkers[loop], dialects[loop] = pipelineloop.Compile, alone(pipelineloop.Check), dialect.PipelineLoop
	compilers[handler], checkers[handler], dialects[handler] = exithandler.Compile, alone(exithandler.Check), dialect.ExitHandler
	compilers[kind(kfptekton.KindBreakTask)] = pipelineloop.CompileBreak
	compilers[metav1.TypeMeta{APIVersion: "cel.tekton.dev/v1alpha1", Kind: "CEL"}] = celtask.Compile
}

// alone is the Checker of a spec that needs nothing around it.
func alone(check func(spec []byte) compile.Problems) Checker {
	return func(spec []byte, _ graph.Outer, _ func(plan.Question) []byte) compile.Problems { return check(spec) }
}

// Package kinds lists the custom tasks that Weft serves.
package kinds

import (
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/graph"
	"weft.dev/weft/internal/run/status"
)

// Checker lists the faults of a spec, given as JSON, with no run. Answer gives nil for a definition that is not at hand.
type Checker func(spec []byte, outer graph.Outer, answer func(plan.Question) []byte) compile.Problems

// alone is the Checker of a spec that needs nothing around it.
func alone(check func(spec []byte) compile.Problems) Checker {
	return func(spec []byte, _ graph.Outer, _ func(plan.Question) []byte) compile.Problems { return check(spec) }
}

var byType = func() map[metav1.TypeMeta]entry {
	index := map[metav1.TypeMeta]entry{}
	for _, kind := range table {
		for _, apiVersion := range kind.apiVersions {
			index[metav1.TypeMeta{APIVersion: apiVersion, Kind: kind.name}] = kind
		}
	}
	return index
}()

// Serves reports whether a kind is Weft's, and not another controller's.
func Serves(kind metav1.TypeMeta) bool { return byType[kind].compile != nil }

// CompilerFor gives the compiler of a CustomRun's kind, or nil if the run is another controller's.
func CompilerFor(spec *v1beta1.CustomRunSpec) compile.Compiler {
	return byType[compile.TypeOf(spec)].compile
}

// CheckerFor gives the checker of a custom task's kind, or nil if it has no spec or is another controller's.
func CheckerFor(kind metav1.TypeMeta) Checker { return byType[kind].check }

// DialectFor gives the wording of a CustomRun's status. The zero Dialect is Weft's own.
func DialectFor(spec *v1beta1.CustomRunSpec) status.Dialect {
	return byType[compile.TypeOf(spec)].dialect
}

// InputsOf names the params that a spec, given as JSON, declares elsewhere than in a list "params" as Tekton's.
func InputsOf(kind metav1.TypeMeta, spec []byte) []string {
	if inputs := byType[kind].inputs; inputs != nil {
		return inputs(spec)
	}
	return nil
}

// TakesAnyParam reports whether a run of a kind may be given params that its definition does not declare.
func TakesAnyParam(kind metav1.TypeMeta) bool { return byType[kind].anyParam }

// IsIncidental reports whether a kind only steers the pipeline around it, so that people do not think of its runs as runs.
func IsIncidental(kind metav1.TypeMeta) bool { return byType[kind].incidental }

package compile

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// CheckRetention returns the problems of a spec's retention, which may be nil.
func CheckRetention(retention *v1alpha1.Retention) (problems Problems) {
	check := func(field string, kept *metav1.Duration) {
		if Duration(kept) < 0 {
			problems = append(problems, Problem{Field: "retention." + field, Message: fmt.Sprintf("is %s; use 0s or more, or leave it out", kept.Duration)})
		}
	}
	if retention != nil {
		check("afterSuccess", retention.AfterSuccess)
		check("afterFailure", retention.AfterFailure)
		check("succeededPods", retention.SucceededPods)
	}
	return problems
}

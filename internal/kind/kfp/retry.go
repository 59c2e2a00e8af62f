package kfp

import (
	"cmp"
	"errors"
	"math"
	"time"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/executor"
	"weft.dev/weft/internal/kind/kfp/ir"
)

// Review returns the function that reads a container's or importer's outputs after each attempt, and decides whether to retry. The
// policy may be nil.
func Review(component *ir.Component, policy *ir.Retry) func(plan.Outcome, plan.Tries) plan.Review {
	policy = cmp.Or(policy, &ir.Retry{})
	return func(last plan.Outcome, before plan.Tries) plan.Review {
		last = executor.Outputs(component, last)
		backoff, window, _ := retryDurations(policy) // checked before the run
		factor := 2.0
		if policy.Factor != nil {
			factor = *policy.Factor
		}
		review := plan.Review{Outcome: last, Again: last.WorthRetrying() && before.Failed < policy.Count}
		if backoff > 0 {
			review.Wait = time.Duration(min(float64(backoff)*math.Pow(factor, float64(before.Failed)), math.MaxInt64/2))
		}
		if window > 0 && before.Elapsed+review.Wait > window {
			review.Again = false
		}
		return review
	}
}

func retryDurations(policy *ir.Retry) (backoff, window time.Duration, err error) {
	if policy == nil {
		return 0, 0, nil
	}
	backoff, errBackoff := time.ParseDuration(cmp.Or(policy.Backoff, "0s"))
	window, errWindow := time.ParseDuration(cmp.Or(policy.Window, "1h"))
	return backoff, window, errors.Join(errBackoff, errWindow)
}

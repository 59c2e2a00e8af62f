package graph

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"k8s.io/utils/ptr"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// ReasonRepeatLimit fails a task whose repeat.until was still false at repeat.limit.
const ReasonRepeatLimit = "RepeatLimitReached"

const (
	defaultFactor         = 2
	defaultRepeatInterval = 10 * time.Second
	defaultRepeatLimit    = 100
)

// review decides, when an attempt ends, whether to retry or repeat the task.
func (e *evaluator) review(last plan.Outcome, before plan.Tries) plan.Review {
	if last.State == plan.Succeeded && e.task.Repeat != nil {
		return e.repeat(last, before)
	}
	again, wait, err := e.retry(last, before)
	if err != nil {
		return plan.Review{Outcome: failure(fmt.Errorf("retryPolicy.when: %w", err))}
	}
	return plan.Review{Outcome: last, Again: again, Wait: wait}
}

func (e *evaluator) retry(last plan.Outcome, before plan.Tries) (again bool, wait time.Duration, err error) {
	if !last.WorthRetrying() || before.Failed >= e.task.Retries {
		return false, 0, nil
	}
	policy := ptr.Deref(e.task.RetryPolicy, v1alpha1.RetryPolicy{})
	wait = backoff(policy, before.Failed)
	if limit := compile.Duration(policy.MaxDuration); limit > 0 && before.Elapsed+wait > limit {
		return false, 0, nil
	}
	if policy.When == "" {
		return true, wait, nil
	}
	again, err = e.condition(policy.When, map[string]plan.Value{
		"reason":   plan.Text(last.Reason),
		"exitCode": exitCodeOf(last),
		"results":  plan.MapOf(last.Results),
		"attempt":  plan.Int(int64(before.Failed)),
	})
	return again, wait, err
}

func backoff(policy v1alpha1.RetryPolicy, earlierRetries int) time.Duration {
	const year = 365 * 24 * time.Hour // keeps the product from overflowing
	first := compile.Duration(policy.Backoff)
	if first == 0 {
		return 0
	}
	grown := float64(first) * math.Pow(ptr.Deref(policy.Factor, defaultFactor), float64(earlierRetries))
	return time.Duration(min(grown, float64(cmp.Or(compile.Duration(policy.MaxBackoff), year))))
}

func (e *evaluator) repeat(last plan.Outcome, before plan.Tries) plan.Review {
	repeat := e.task.Repeat
	limit := ptr.Deref(repeat.Limit, defaultRepeatLimit)
	ended := last
	switch done, err := e.condition(repeat.Until, resultsVariable(last)); {
	case err != nil:
		ended = failure(fmt.Errorf("repeat.until: %w", err))
	case done:
	case before.Succeeded+1 >= limit:
		ended = plan.Fail(ReasonRepeatLimit, "%s was still false after %d runs; raise repeat.limit or repeat.interval", repeat.Until, before.Succeeded+1)
	case repeat.Interval == nil:
		return plan.Review{Outcome: last, Again: true, Wait: defaultRepeatInterval}
	default:
		return plan.Review{Outcome: last, Again: true, Wait: repeat.Interval.Duration}
	}
	ended.Results = last.Results
	return plan.Review{Outcome: ended}
}

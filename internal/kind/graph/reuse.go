package graph

import (
	"cmp"
	"fmt"
	"time"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/agentstep"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/compile/workerstep"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

const defaultCacheTTL = 7 * 24 * time.Hour

// cache returns the task's cache policy, or nil if it has none, or is inside a repeat or a service's user.
func (e *evaluator) cache() (*plan.Cache, error) {
	written := e.task.Cache
	if written == nil || e.inRepeat || e.inServiceUser {
		return nil, nil
	}
	key, err := e.expander().Text(written.Key)
	if err != nil {
		return nil, fmt.Errorf("cache.key: %w", err)
	}
	cache := &plan.Cache{TTL: defaultCacheTTL, Subject: e.name, Key: key, ExplicitKey: key != "", IgnoreClaims: written.IgnoreWorkspaces}
	if written.TTL != nil {
		cache.TTL = written.TTL.Duration
	}
	return cache, nil
}

// reusableChild lets an earlier success replace the child. The locks are inside, so a reused child does not wait for them.
func (e *evaluator) reusableChild(in inputs, child plan.Child) plan.Body {
	options := children.Options{InFinally: in.inFinally}
	body := plan.Reusable{Never: e.neverReuseReason(), OwnRunOnly: e.ownRunOnlyReason(), Cache: in.cache}
	body.Reject = func(earlier plan.Outcome, facts plan.Facts) string {
		if why := e.rejectIfResultMissing(earlier); why != "" || in.data == nil {
			return why
		}
		return in.data.WhyGone(earlier, agentstep.Archives{ServiceAccount: in.serviceAccount, PodTemplate: in.podTemplate, Subject: e.name}, facts)
	}
	described, timeout := child, compile.Duration(in.timeout)
	if in.data != nil {
		keyed := in.cache != nil && in.cache.ExplicitKey
		if in.cache != nil {
			in.cache.Unusable = in.data.WhyNotCacheable(keyed)
		}
		in.data.Store.Place(&child, &options)
		described = in.data.Described(child, keyed)
	}
	child = children.Inherit(e.source, in.pipeline.Into(child), options)
	switch {
	case in.pool.Size > 0 && child.Kind == children.TaskRun:
		child = workerstep.Task{Pool: in.pool, Data: cmp.Or(in.data, &agentstep.Task{}), DefaultEnv: in.defaultEnv, Round: e.round}.Add(e.source, child)
		described = workerstep.Described(described)
	case in.data != nil:
		child = in.data.Add(e.source, child, timeout)
	}
	body.Then = withLocks(in.locks, child)
	return fingerprint.Offer(e.source, described, in.bindings(), body)
}

// rejectIfResultMissing returns why an earlier success of a forEach iteration must not be reused, or "".
// If it lacks a result that the graph gathers, reusing it would only fail the reader of that result again.
func (e *evaluator) rejectIfResultMissing(earlier plan.Outcome) string {
	if e.task.ForEach == nil {
		return ""
	}
	for _, name := range e.task.referencedResults {
		if _, written := earlier.Results[name]; !written {
			return fmt.Sprintf("it succeeded without result %q, which is gathered", name)
		}
	}
	return ""
}

// neverReuseReason returns why no earlier success may replace the task, or "".
func (e *evaluator) neverReuseReason() string {
	if e.neverReuse || e.task.Reuse == v1alpha1.ReuseNever {
		return "it has reuse: never"
	}
	return e.whyObjectMayBeGone()
}

// ownRunOnlyReason returns why another run's success may not replace the task, or "". A task inside a repeat polls something
// that changes, so what another run saw is out of date.
func (e *evaluator) ownRunOnlyReason() string {
	if e.inRepeat {
		return "its graph repeats"
	}
	return ""
}

// reusableWait lets a wait that has already passed be reused.
func (e *evaluator) reusableWait(locks []plan.Lock, gate plan.Gate) plan.Body {
	describe := func(plan.Facts) (plan.Description, error) {
		return plan.Description{Fingerprint: plan.Fingerprint{"the wait": fingerprint.Hash(gate)}}, nil
	}
	return plan.Reusable{Describe: describe, Never: e.neverReuseReason(), OwnRunOnly: e.ownRunOnlyReason(), Then: withLocks(locks, gate)}
}

// reusableApproval returns the body of an approval. No other run can reuse one. A retry of its graph within the run keeps it,
// unless it has reuse: never.
func (e *evaluator) reusableApproval(locks []plan.Lock, gate plan.Body) plan.Body {
	if e.neverReuseReason() == "" {
		return withLocks(locks, gate)
	}
	describe := func(plan.Facts) (plan.Description, error) { return plan.Description{}, nil }
	return plan.Reusable{Describe: describe, Never: e.neverReuseReason(), Then: withLocks(locks, gate)}
}

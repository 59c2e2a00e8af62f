package graph

import (
	"slices"
	"strings"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

func (c *checker) checkConcurrencyAndResume(root site) {
	c.checkText(root.at("resumeKey"), c.ResumeKey)
	for _, problem := range compile.CheckRetention(c.Retention) {
		root.at("%s", problem.Field).report("%s", problem.Message)
	}
	if concurrency := c.Concurrency; concurrency != nil {
		if concurrency.Key == "" {
			root.at("concurrency.key").report("missing; name the group, as in deploy-$(params.branch)")
		}
		c.checkText(root.at("concurrency.key"), concurrency.Key)
		root.at("concurrency.strategy").oneOf(concurrency.Strategy, string(plan.Queue), string(plan.CancelOlder), string(plan.SkipNew))
	}
}

func (c *checker) checkLocksAndReuse(t *task, s site) {
	s.at("reuse").oneOf(t.Reuse, v1alpha1.ReuseNever)
	s.unique("locks", namesOf(t.Locks, func(l v1alpha1.Lock) string { return l.Name }))
	for i, lock := range t.Locks {
		at := s.at("locks[%d].name", i)
		c.checkText(at, lock.Name)
		s.at("locks[%d].limit", i).atLeast(lock.Limit, 1)
		if err := checkLockName(lock.Name); err != nil && lock.Name != "" && !strings.Contains(lock.Name, "$(") {
			at.report("%v", err)
		}
		if slices.ContainsFunc(s.heldLocks, func(held v1alpha1.Lock) bool { return held.Name == lock.Name }) && !strings.Contains(lock.Name, "$(") {
			at.report("an enclosing task holds %q already; remove it from one of the two", lock.Name)
		}
	}
	if t.Cache == nil {
		return
	}
	at := s.at("cache")
	c.checkText(at.at("key"), t.Cache.Key)
	switch {
	case !t.makesTaskRun() && t.GraphSpec == nil && (t.GraphRef == nil || strings.Contains(t.GraphRef.Name, "$(")):
		at.report("only a Task, a graphSpec or a graphRef with a plain name can be cached; set cache on the tasks inside")
	case t.Repeat != nil || t.Reuse != "":
		at.report("repeat and reuse: never ask for a fresh run; remove them or cache")
	case t.Cache.TTL != nil && t.Cache.TTL.Duration <= 0:
		at.at("ttl").report("is %s; make it more than 0s", t.Cache.TTL.Duration)
	}
}

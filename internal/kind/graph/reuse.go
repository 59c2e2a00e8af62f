package graph

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

const defaultCacheTTL = 7 * 24 * time.Hour

// coordinated puts a run's own graph behind its concurrency group, and then has it look for a run to resume.
func (f *frame) coordinated(body plan.Body) (plan.Body, error) {
	expander := f.evaluator().expander()
	if template := f.def.ResumeKey; template != "" {
		key, err := expander.Text(template)
		if err != nil {
			return nil, fmt.Errorf("resumeKey: %w", err)
		}
		graph := body
		body = compile.ResumeKeyLookup.Read(fingerprint.Hash(key), func(compile.Identity) plan.Body { return graph })
	}
	if concurrency := f.def.Concurrency; concurrency != nil {
		key, err := expander.Text(concurrency.Key)
		if err != nil {
			return nil, fmt.Errorf("concurrency.key: %w", err)
		}
		const maxShown = 200
		lock := plan.Lock{Name: "concurrency-" + fingerprint.Hash(key), Key: fmt.Sprintf("%.*s", maxShown, key), Policy: plan.Queue}
		if concurrency.Strategy != "" {
			lock.Policy = plan.ConcurrencyPolicy(concurrency.Strategy)
		}
		if key == "" {
			return nil, errors.New("concurrency.key came to nothing; give it a fixed part, as in deploy-$(params.branch)")
		}
		// The runs ahead of a resume may replace the files that it would reuse.
		if name := f.source.Annotations[weft.ResumeFromAnnotation]; name != "" {
			graph := body
			again := compile.ResumedRunLookup.Request(name)
			again.After = lock.Name
			body = plan.Lookup{Requests: []plan.Request{again}, Then: func([][]byte) plan.Body { return graph }}
		}
		body = plan.WithLocks{Locks: []plan.Lock{lock}, Then: body}
	}
	return body, nil
}

// sharing is what one attempt of a task shares with other runs.
type sharing struct {
	locks []plan.Lock
	cache *plan.Cache
}

func (e *evaluator) sharing() (s sharing, err error) {
	for _, written := range e.task.Locks {
		name, err := e.expander().Text(written.Name)
		if err == nil && (!e.previewing() || !containsStandIn(plan.Text(name))) {
			err = checkLockName(name)
		}
		if err != nil {
			return s, fmt.Errorf("locks: %w", err)
		}
		if lock := (plan.Lock{Name: name}); !slices.Contains(s.locks, lock) {
			s.locks = append(s.locks, lock)
		}
	}
	cache := e.task.Cache
	if cache == nil || e.inRepeat {
		return s, nil
	}
	s.cache = &plan.Cache{TTL: defaultCacheTTL, Subject: e.name, IgnoreClaims: cache.IgnoreWorkspaces}
	if cache.TTL != nil {
		s.cache.TTL = cache.TTL.Duration
	}
	if s.cache.Key, err = e.expander().Text(cache.Key); err != nil {
		return s, fmt.Errorf("cache.key: %w", err)
	}
	s.cache.Vouched = s.cache.Key != ""
	return s, nil
}

func checkLockName(name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%.100q is not a Semaphore's name; use lower-case letters, digits, '-' and '.'", name)
	}
	return nil
}

func (s sharing) hold(body plan.Body) plan.Body {
	if _, decided := body.(plan.Outcome); decided || len(s.locks) == 0 {
		return body
	}
	return plan.WithLocks{Locks: s.locks, Then: body}
}

// reusableChild looks a child up before it waits for its locks.
func (e *evaluator) reusableChild(in inputs, child plan.Child) plan.Body {
	blocked := in.hold(children.Inherit(e.source, in.pipeline.Into(child), children.Options{InFinally: in.inFinally}))
	return fingerprint.Offer(e.source, child, in.bindings(), plan.Reusable{Never: e.neverReuseReason(), OwnRunOnly: e.ownRunOnlyReason(), Cache: in.cache, Reject: e.rejectIfResultMissing, Then: blocked})
}

// rejectIfResultMissing rejects an iteration's success that would fail its consumer again.
func (e *evaluator) rejectIfResultMissing(earlier plan.Outcome) string {
	if e.task.ForEach == nil {
		return ""
	}
	readers := []*reader{&e.def.results}
	for _, other := range e.def.byName {
		readers = append(readers, &other.reader)
	}
	var lacking []string
	for _, r := range readers {
		for _, name := range cmp.Or(r.reads[e.task.Name], &reading{}).results {
			if _, written := earlier.Results[name]; !written {
				lacking = append(lacking, name)
			}
		}
	}
	if len(lacking) == 0 {
		return ""
	}
	return fmt.Sprintf("it succeeded without result %q, which is gathered", slices.Min(lacking))
}

func (e *evaluator) neverReuseReason() string {
	if e.neverReuse || e.task.Reuse == v1alpha1.ReuseNever {
		return "it has reuse: never"
	}
	return ""
}

// ownRunOnlyReason is for a task inside a repeat, which looks at something that changes.
func (e *evaluator) ownRunOnlyReason() string {
	if e.inRepeat {
		return "its graph repeats"
	}
	return ""
}

func (e *evaluator) reusableWait(s sharing, gate plan.Gate) plan.Body {
	describe := func(plan.Facts) (plan.Description, error) {
		return plan.Description{Fingerprint: plan.Fingerprint{"the wait": fingerprint.Hash(gate)}}, nil
	}
	return plan.Reusable{Describe: describe, Never: e.neverReuseReason(), OwnRunOnly: e.ownRunOnlyReason(), Then: s.hold(gate)}
}

// reusableApproval lets no other run reuse an approval. A retry within the run keeps it, unless it has reuse: never.
func (e *evaluator) reusableApproval(s sharing, gate plan.Body) plan.Body {
	if e.neverReuseReason() == "" {
		return s.hold(gate)
	}
	describe := func(plan.Facts) (plan.Description, error) { return plan.Description{}, nil }
	return plan.Reusable{Describe: describe, Never: e.neverReuseReason(), Then: s.hold(gate)}
}

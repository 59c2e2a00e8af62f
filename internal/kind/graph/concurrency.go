package graph

import (
	"errors"
	"fmt"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
)

// withResumeKey looks up the earlier run that has the same resumeKey, if the graph has one, before body starts.
func (f *frame) withResumeKey(body plan.Body) (plan.Body, error) {
	if f.def.ResumeKey == "" {
		return body, nil
	}
	key, err := f.evaluator().expander().Text(f.def.ResumeKey)
	if err != nil {
		return nil, fmt.Errorf("resumeKey: %w", err)
	}
	f.resumeKey = fingerprint.Hash(key)
	return compile.ResumeKeyLookup.Read(f.resumeKey, func(compile.Identity) plan.Body { return body }), nil
}

// withConcurrency makes body wait for the lock of the graph's concurrency group, if it has one.
func (f *frame) withConcurrency(body plan.Body) (plan.Body, error) {
	concurrency := f.def.Concurrency
	if concurrency == nil {
		return body, nil
	}
	key, err := f.evaluator().expander().Text(concurrency.Key)
	if err != nil {
		return nil, fmt.Errorf("concurrency.key: %w", err)
	}
	if key == "" {
		return nil, errors.New("concurrency.key came to nothing; give it a fixed part, as in deploy-$(params.branch)")
	}
	const maxShown = 200
	lock := plan.Lock{Name: "concurrency-" + fingerprint.Hash(key), Key: fmt.Sprintf("%.*s", maxShown, key), Policy: plan.Queue}
	if concurrency.Strategy != "" {
		lock.Policy = plan.ConcurrencyPolicy(concurrency.Strategy)
	}
	locked := plan.WithLocks{Locks: []plan.Lock{lock}, Then: body}
	// While a resumed run waits in the queue, the runs ahead of it may overwrite the files that it would reuse.
	// So it looks up the run that it resumes once more, after it has the lock.
	if name := f.source.Annotations[weft.ResumeFromAnnotation]; name != "" {
		again := compile.ResumedRunLookup.Request(name)
		again.After = lock.Name
		locked.Then = plan.Lookup{Requests: []plan.Request{again}, Then: func([][]byte) plan.Body { return body }}
	}
	return locked, nil
}

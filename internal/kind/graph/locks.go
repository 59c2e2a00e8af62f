package graph

import (
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	"k8s.io/apimachinery/pkg/util/validation"

	"weft.dev/weft/internal/core/plan"
)

// locks returns the task's locks, with references replaced and duplicates removed.
func (e *evaluator) locks() ([]plan.Lock, error) {
	var locks []plan.Lock
	for _, written := range e.task.Locks {
		name, err := e.expander().Text(written.Name)
		if err == nil && !e.isUnknown(plan.Text(name)) {
			err = checkLockName(name)
		}
		if err != nil {
			return nil, fmt.Errorf("locks: %w", err)
		}
		if !slices.ContainsFunc(locks, func(other plan.Lock) bool { return other.Name == name }) {
			locks = append(locks, plan.Lock{Name: name, Limit: ptr.Deref(written.Limit, 0)})
		}
	}
	return locks, nil
}

func checkLockName(name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%.100q is not a Semaphore's name; use lower-case letters, digits, '-' and '.'", name)
	}
	return nil
}

// withLocks makes body wait for the locks. An outcome runs nothing, so it needs none.
func withLocks(locks []plan.Lock, body plan.Body) plan.Body {
	if _, decided := body.(plan.Outcome); decided || len(locks) == 0 {
		return body
	}
	return plan.WithLocks{Locks: locks, Then: body}
}

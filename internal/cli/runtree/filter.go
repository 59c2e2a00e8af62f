package runtree

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/output"
)

// RunFilter chooses runs. A field that is not set allows any.
type RunFilter struct {
	Status, Definition, Selector string
	Since                        time.Duration
	// Nested adds the runs that other runs started, and the incidental ones.
	Nested bool
}

// Statuses are the values of RunFilter.Status.
var Statuses = []string{"running", "succeeded", "failed", "cancelled"}

// List returns the runs that match, newest first. An empty namespace is all of them.
func (f RunFilter) List(ctx context.Context, c *cluster.Client, namespace string, now time.Time) ([]*v1beta1.CustomRun, error) {
	if f.Status = strings.ToLower(f.Status); f.Status != "" && !slices.Contains(Statuses, f.Status) {
		return nil, fmt.Errorf("unknown status %q; use one of: %s", f.Status, strings.Join(Statuses, ", "))
	}
	if !f.Nested {
		f.Selector = output.Join(",", f.Selector, cluster.TopLevelSelector)
	}
	runs, err := c.ListRuns(ctx, namespace, f.Selector)
	return slices.DeleteFunc(runs, func(run *v1beta1.CustomRun) bool {
		state, _ := ShownState(run)
		if !run.IsDone() {
			state = StateRunning
		}
		return !f.Nested && cluster.IsIncidental(run) || f.Status != "" && !strings.EqualFold(f.Status, string(state)) ||
			f.Definition != "" && f.Definition != DefinitionOf(run) || f.Since > 0 && now.Sub(run.CreationTimestamp.Time) > f.Since
	}), err
}

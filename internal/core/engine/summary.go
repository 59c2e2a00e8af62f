package engine

import (
	"cmp"
	"slices"
	"time"

	"weft.dev/weft/internal/core/plan"
)

// maxListed bounds each list in a Summary.
const maxListed = 10

// Counts are of the nodes that are not groups. Total grows as loops and nested graphs expand.
type Counts struct {
	Total, Running, Succeeded, Failed, Skipped, Cancelled int
}

// Summary is a run in a bounded size.
type Summary struct {
	Counts Counts
	// Outcome has a State once the run has ended.
	Outcome   plan.Outcome
	Stop      plan.Stop
	InFinally bool
	Paused    bool
	Failures  []Failure
	Approvals []OpenApproval
	// Postponed lists the first few nodes whose child could not be created, and why.
	Postponed []Failure
	// Retries contains the latest failed attempts of the whole run.
	Retries []PastAttempt
	// UnmatchedPaths lists the paths of parallelism overrides that name no group, or none yet.
	UnmatchedPaths []string
	// Notice says why an approval is ignored, or why the last retry request was refused.
	Notice string
}

// Failure is a node that failed itself, rather than a group that failed because a part did.
type Failure struct {
	Path    string
	Outcome plan.Outcome
}

// LatestChild is a node's newest child. Its Outcome has a State once it has ended.
type LatestChild struct {
	Name    string
	Index   int
	Item    plan.Value
	Outcome plan.Outcome
}

// OpenApproval is a gate that waits for a person to decide Request.
type OpenApproval struct {
	Path    string
	Request string
	plan.Approval
}

// PastAttempt is an attempt of the whole run that another followed.
type PastAttempt struct {
	Outcome    plan.Outcome
	Start, End time.Time
}

// Stop says how the run as a whole is stopping.
func (r *Run) Stop() plan.Stop { return r.root.stop }

// Done reports whether the run has ended.
func (r *Run) Done() bool { return r.root.phase == ended }

// AwaitsApproval reports whether any gate waits for a person.
func (r *Run) AwaitsApproval() bool { return len(r.approvals) > 0 }

// Summary describes the run as it stands.
func (r *Run) Summary() Summary {
	summary := Summary{
		Counts:    r.counts,
		Stop:      r.root.stop,
		InFinally: r.root.group != nil && r.root.group.inFinally,
		Paused:    r.Paused(),
		Retries:   r.retries[max(0, len(r.retries)-maxListed):],
		Notice:    cmp.Or(r.ignoredApproval, r.retryRefusal),
	}
	if r.Done() {
		summary.Outcome = *r.root.outcome
	}
	for path := range r.controls.Parallelism {
		if n := r.find(path); n == nil || n.phase != waiting && n.group == nil && n.child != "" {
			summary.UnmatchedPaths = append(summary.UnmatchedPaths, path)
		}
	}
	slices.Sort(summary.UnmatchedPaths)
	for _, n := range r.failures {
		if len(summary.Failures) == maxListed {
			break
		}
		if n.discarded || n.parent == nil || n.part().State != plan.Failed {
			continue
		}
		// A node that failed again after a retry is listed twice in r.failures.
		path := n.path()
		if !slices.ContainsFunc(summary.Failures, func(f Failure) bool { return f.Path == path }) {
			summary.Failures = append(summary.Failures, Failure{path, *n.outcome})
		}
	}
	for _, n := range r.approvals[:min(len(r.approvals), maxListed)] {
		summary.Approvals = append(summary.Approvals, OpenApproval{n.path(), n.child, *n.body.(plan.Gate).Approval})
	}
	for _, n := range r.postponed[:min(len(r.postponed), maxListed)] {
		summary.Postponed = append(summary.Postponed, Failure{n.path(), *n.outcome})
	}
	return summary
}

// LatestChildren lists the few that were launched last, oldest first.
func (r *Run) LatestChildren() []LatestChild {
	children := slices.Grow([]LatestChild(nil), len(r.latest))
	for _, n := range r.latest {
		latest := LatestChild{Name: n.launches.last, Index: n.index, Item: n.Item}
		if n.child == "" {
			latest.Outcome = *n.outcome
		}
		children = append(children, latest)
	}
	return children
}

func (r *Run) trackLatest(n *node) {
	if n.launches.count > 1 {
		r.latest = slices.DeleteFunc(r.latest, func(other *node) bool { return other.launches == n.launches })
	}
	if len(r.latest) == maxListed {
		r.latest = slices.Delete(r.latest, 0, 1)
	}
	r.latest = append(r.latest, n)
}

// count adds (+1) or subtracts (-1) n's own contribution to the counts. Subtract it before a change to n's phase or
// group, and add it afterwards.
func (r *Run) count(n *node, sign int) {
	if n.parent != nil {
		r.size += sign
	}
	if n.group != nil {
		r.size += sign * n.group.unexpanded()
	}
	r.counts.add(n, sign)
}

// add counts a leaf, or the iterations of a loop that have no node yet.
func (c *Counts) add(n *node, weight int) {
	state := plan.State("")
	if n.phase == ended {
		state = n.outcome.State
	}
	if n.group != nil {
		weight *= n.group.unexpanded()
		if state != "" {
			state = plan.Skipped
		}
	}
	c.Total += weight
	switch state {
	case plan.Succeeded:
		c.Succeeded += weight
	case plan.Failed:
		c.Failed += weight
	case plan.Skipped:
		c.Skipped += weight
	case plan.Cancelled:
		c.Cancelled += weight
	}
}

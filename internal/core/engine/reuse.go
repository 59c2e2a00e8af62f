package engine

import (
	"cmp"
	"slices"
	"strconv"

	"weft.dev/weft/internal/core/plan"
)

// SuccessFinder holds the successes of other runs.
type SuccessFinder interface {
	// FindSuccess must answer from memory, at once. own holds the writes of the run that asks.
	FindSuccess(work *Work, own *Writes) Match
}

// Match is a success to reuse and where it is from, or else why there is none.
type Match struct {
	Success *Success
	Why     string
	// Trusted names what could not be shown to be the same.
	Trusted []string
	// Fingerprint, if set, is recorded in place of the node's own, so that a later run sees an edit that this one ignored.
	Fingerprint plan.Fingerprint
}

// recalled is what came of looking a node up.
type recalled struct {
	why, never string
	// origin is set if a success was reused.
	origin          *Origin
	trusted         []string
	mounts, cleaned []plan.Mount
	digests         map[string]string
	// cleanup stands for the fingerprint of a node in a finally.
	cleanup Digest
	// cached is set where a success goes into the cache.
	cached *Work
	writes []*Write
}

func (n *node) reused() bool { return n.recalled != nil && n.recalled.origin != nil }

// recall journals what the node's work depends on, for later runs, with what Memory makes of it.
func (r *Run) recall(n *node, body plan.Reusable) {
	description, missing, err := r.describe(n, body)
	switch {
	case err != nil:
		r.conclude(n, plan.Fail(plan.ReasonInvalid, "%v", err))
		return
	case r.awaitFacts(n, body, missing):
		return
	}
	work := r.workOf(n, body, description)
	var found Match
	if r.config.Successes != nil {
		found = r.config.Successes.FindSuccess(&work, &r.writes)
	}
	if found.Success != nil && body.Reject != nil {
		if why := body.Reject(found.Success.Outcome); why != "" {
			found = Match{Why: why}
		}
	}
	record := Record{Type: Recalled, Name: work.Path, Description: description, Why: found.Why, Trusted: found.Trusted}
	if found.Fingerprint != nil {
		record.Fingerprint = found.Fingerprint
	}
	if found.Success != nil {
		record.Outcome, record.Origin = &found.Success.Outcome, &found.Success.Origin
	} else if n.earlier != nil {
		record.Why = cmp.Or(r.doubtOfEarlier(n), record.Why)
	}
	r.emit(n, record)
}

func (r *Run) awaitFacts(n *node, body plan.Reusable, missing []plan.Request) bool {
	if len(missing) > 0 {
		r.install(n, plan.Lookup{Requests: missing, Then: func([][]byte) plan.Body { return body }})
	}
	return len(missing) > 0
}

// describe gives the node's description, which is whole only if no fact is missing.
func (r *Run) describe(n *node, body plan.Reusable) (description plan.Description, missing []plan.Request, err error) {
	var after string
	if n.inputs != 0 {
		after = strconv.FormatUint(uint64(n.inputs), 36)
	}
	description, err = body.Describe(plan.Facts{After: after, Answer: func(request plan.Request) []byte {
		answer, known := r.answers[request]
		if !known && !slices.Contains(missing, request) {
			missing = append(missing, request)
		}
		return answer
	}})
	return description, missing, err
}

func (r *Run) workOf(n *node, body plan.Reusable, description plan.Description) Work {
	return Work{
		Path: n.path(), Key: n.key(), Definition: r.definition(), Description: description, Cache: body.Cache,
		Never: cmp.Or(r.never(n), body.Never, body.OwnRunOnly), Inputs: n.inputs, Written: n.lineage.writtenTo(body.Cache.ReliesOn(description.Mounts)), node: n,
	}
}

// never says why the node's place in the run rules out any reuse.
func (r *Run) never(n *node) string {
	if r.cleansUp(n) {
		return plan.CleanupAlwaysRuns
	}
	for above := n.parent; above != nil; above = above.parent {
		// A retry may keep what the failed attempt did, and a further round of a repeat may not.
		if above.tries.Succeeded > 0 && (above.tries.Failed == 0 || n.earlier == nil) {
			return "its graph repeats"
		}
	}
	return ""
}

func (r *Run) cleansUp(n *node) bool { return r.config.Cleanup || n.inFinally() }

func (r *Run) applyRecalled(n *node, record *Record) {
	body := n.body.(plan.Reusable)
	n.recalled = &recalled{why: record.Why, never: body.Never, trusted: record.Trusted, mounts: record.Mounts, cleaned: record.Cleaned, digests: record.Digests}
	if n.inFinally() {
		for part, hash := range record.Fingerprint {
			n.recalled.cleanup += DigestOf(part, hash).with(0)
		}
	}
	if record.Outcome != nil {
		n.recalled.origin, n.execution = record.Origin, record.Origin.Execution
		r.install(n, *record.Outcome)
		return
	}
	if body.Cache != nil {
		if work := r.workOf(n, body, record.Description); work.Never == "" {
			n.recalled.cached = &work
		}
	}
	r.install(n, body.Then)
}

func (r *Run) offerToCache(n *node, child string, launched Millis) {
	success := Success{Child: child, Began: MicrosOf(launched.Time()), Work: *n.recalled.cached, Outcome: *n.outcome, Origin: r.originOf(n), Facts: map[plan.Request][]byte{}}
	for _, request := range success.Unpinned {
		success.Facts[request] = r.answers[request]
	}
	r.out.Successes = append(r.out.Successes, success)
}

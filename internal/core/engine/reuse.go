package engine

import (
	"cmp"
	"slices"
	"strconv"

	"weft.dev/weft/internal/core/plan"
)

// SuccessFinder knows what other runs did: their successes, and their writes.
type SuccessFinder interface {
	// FindSuccess must answer at once, without a request. own contains the writes of the run that asks.
	FindSuccess(work *Work, own *Writes) Match
	// WritesMeanwhile returns what anything but the run itself may have written to some folders since it began.
	WritesMeanwhile(folders []plan.Mount) []*Writes
}

// Match is a success to reuse and where it is from, or else why there is none.
type Match struct {
	Success *Success
	Why     string
	// Trusted lists what could not be checked, and was assumed to be unchanged.
	Trusted []string
	// Fingerprint, if set, is recorded instead of the node's own. If this run ignores an edit, a later run then still sees it.
	Fingerprint plan.Fingerprint
}

// reuseState is the result of a node's reuse check.
type reuseState struct {
	why, never, store string
	// origin is set if a success was reused.
	origin          *Origin
	trusted         []string
	mounts, cleaned []plan.Mount
	digests         map[string]string
	// cleanup is a hash of the fingerprint. It is set for a node in a finally.
	cleanup Digest
	// cached is set if the node's success is to be stored in the cache.
	cached *Work
	writes []*Write
}

func (n *node) reused() bool { return n.reuse != nil && n.reuse.origin != nil }

// checkReuse looks for an earlier success of the node's work, and records the result. The record also describes the work,
// so that a later run can reuse this one.
func (r *Run) checkReuse(n *node, body plan.Reusable) {
	description, missing, err := r.describe(n, body)
	switch {
	case err != nil:
		r.finishAttempt(n, plan.Fail(plan.ReasonInvalid, "%v", err))
		return
	case len(missing) > 0:
		r.awaitAnswers(n, body, missing)
		return
	}
	work := r.workOf(n, body, description)
	var found Match
	if r.config.Successes != nil {
		found = r.config.Successes.FindSuccess(&work, &r.writes)
	}
	if found.Success != nil && body.Reject != nil {
		switch why := body.Reject(found.Success.Outcome, r.factsOf(n, &missing)); {
		case len(missing) > 0:
			r.awaitAnswers(n, body, missing)
			return
		case why != "":
			found = Match{Why: why}
		}
	}
	record := Record{Type: ReuseChecked, Name: work.Path, Description: description, Why: found.Why, Trusted: found.Trusted}
	if found.Fingerprint != nil {
		record.Fingerprint = found.Fingerprint
	}
	if found.Success != nil {
		record.Outcome, record.Origin = &found.Success.Outcome, &found.Success.Origin
	} else if n.keptSuccess != nil {
		record.Why = cmp.Or(r.whyNotKept(n), record.Why)
	}
	r.emit(n, record)
}

// awaitAnswers makes the node wait for the answers that its description needs, and then return to body.
func (r *Run) awaitAnswers(n *node, body plan.Reusable, missing []plan.Request) {
	r.enterBody(n, plan.Lookup{Requests: missing, Then: func([][]byte) plan.Body { return body }})

}

// describe returns the node's description. It is complete only if no answers are missing.
func (r *Run) describe(n *node, body plan.Reusable) (description plan.Description, missing []plan.Request, err error) {
	description, err = body.Describe(r.factsOf(n, &missing))
	return description, missing, err
}

// factsOf returns what the run knows. A request that has no answer yet is added to missing.
func (r *Run) factsOf(n *node, missing *[]plan.Request) plan.Facts {
	return plan.Facts{After: n.after(), Answer: func(request plan.Request) []byte {
		answer, known := r.answers[request]
		if !known && !slices.Contains(*missing, request) {
			*missing = append(*missing, request)
		}
		return answer
	}}
}

func (n *node) after() string {
	if n.inputs == 0 {
		return ""
	}
	return strconv.FormatUint(uint64(n.inputs), 36)
}

func (r *Run) workOf(n *node, body plan.Reusable, description plan.Description) Work {
	return Work{
		Path: n.path(), Key: n.key(), Definition: r.definitionID(), Description: description, Cache: body.Cache, IsGroup: body.IsGroup, InputsEnded: n.lineage.ended,
		Never: cmp.Or(r.whyNeverReused(n), body.Never, body.OwnRunOnly), Inputs: n.inputs, Written: n.lineage.writtenTo(body.Cache.ReliesOn(description.Mounts)), node: n,
	}
}

// whyNeverReused says why the node's position in the run rules out any reuse, or returns "".
func (r *Run) whyNeverReused(n *node) string {
	if r.isCleanup(n) {
		return plan.CleanupAlwaysRuns
	}
	if n.restarted {
		return "a task that uses this service has to run"
	}
	for ancestor := n.parent; ancestor != nil; ancestor = ancestor.parent {
		// A graph that has succeeded before is in a later round of a repeat, and must run its tasks again. Only a retry
		// of this very round may keep a success.
		if ancestor.tries.Succeeded > 0 && (ancestor.tries.Failed == 0 || n.keptSuccess == nil) {
			return "its graph repeats"
		}
	}
	return ""
}

func (r *Run) isCleanup(n *node) bool { return r.config.Cleanup || n.inFinally() }

func (r *Run) applyReuseChecked(n *node, record *Record) {
	body := n.body.(plan.Reusable)
	n.reuse = &reuseState{why: record.Why, never: body.Never, store: record.Store, trusted: record.Trusted, mounts: record.Mounts, cleaned: record.Cleaned, digests: record.Digests}
	if n.inFinally() {
		for part, hash := range record.Fingerprint {
			n.reuse.cleanup += DigestOf(part, hash).with(0)
		}
	}
	if record.Outcome != nil {
		n.reuse.origin, n.execution = record.Origin, record.Origin.Execution
		r.enterBody(n, *record.Outcome)
		return
	}
	if body.Cache != nil {
		if work := r.workOf(n, body, record.Description); work.Never == "" {
			n.reuse.cached = &work
		}
	}
	r.enterBody(n, body.Then)
}

func (r *Run) offerToCache(n *node, child string) {
	success := Success{Child: child, Work: *n.reuse.cached, Outcome: *n.outcome, Origin: r.originOf(n), Facts: map[plan.Request][]byte{}}
	for _, request := range success.Unpinned {
		success.Facts[request] = r.answers[request]
	}
	r.out.Successes = append(r.out.Successes, success)
}

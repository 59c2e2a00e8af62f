package reuse

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/pkg/apis/weft"
)

// resumedRuns is the run that is being resumed, together with the runs that it resumed in turn.
type resumedRuns struct {
	name string
	// unusable, if set, says why nothing can be reused. claimsUnusable says why no task that mounts a claim can.
	unusable, claimsUnusable string
	// ignored lists the tasks that are reused whatever was edited or written since.
	ignored []string
	// nodes contains, for each key, the result from the newest run that reached that node.
	nodes map[string]resumedNode
	runs  []types.UID
	// definitions identifies each run's Graph, which may have been renamed or edited between them.
	definitions []string
	// started is when the oldest of the runs started, and loaded when their journals and those of other runs were read.
	started, loaded time.Time
}

type resumedNode struct {
	run string
	// success is nil if it did not succeed.
	success *engine.Success
}

// loadResumed reads the successes of the run to resume, and the writes that may have invalidated them.
func (f *Finder) loadResumed(ctx context.Context, run compile.Identity) error {
	const mostRuns = 10
	e := &resumedRuns{name: run.Name, nodes: map[string]resumedNode{}, loaded: f.Now()}
	e.ignored = strings.FieldsFunc(f.Source.Annotations[weft.ResumeIgnoreChangesAnnotation], func(r rune) bool { return r == ',' || r == ' ' })
	// This is called again after the run has waited in its concurrency group, so start afresh.
	f.otherWrites = engine.Writes{}
	// Follow the chain of resumes. One that was stopped early has not reached every node that the run before it did.
	for run.UID != "" && len(e.runs) < mostRuns {
		history, err := f.history(ctx, f.Source.Namespace, run)
		if err != nil {
			return err
		}
		if history == nil {
			break
		}
		e.add(run, history)
		for _, write := range f.finishedWrites(history) {
			f.otherWrites.Add(write)
		}
		run = history.resumedFrom()
	}
	if len(e.runs) == 0 {
		e.unusable = fmt.Sprintf("the journal of %s is gone, or cannot be read", e.name)
	}
	if claims := e.claims(); len(claims) > 0 {
		if err := f.loadOtherWrites(ctx, e, claims); err != nil {
			return err
		}
	}
	f.resumed = e
	return nil
}

func (e *resumedRuns) add(run compile.Identity, history *history) {
	e.runs, e.started = append(e.runs, run.UID), history.source.Started
	e.definitions = append(e.definitions, history.Definition)
	for key, success := range history.Successes {
		if _, reached := e.nodes[key]; !reached {
			e.nodes[key] = resumedNode{run.Name, success}
		}
	}
}

// claims returns the names of the claims that the successes mount.
func (e *resumedRuns) claims() map[string]bool {
	claims := map[string]bool{}
	for _, node := range e.nodes {
		for _, mount := range cmp.Or(node.success, &engine.Success{}).Mounts {
			claims[mount.Claim] = true
		}
	}
	return claims
}

// findSuccess returns the resumed runs' success for the work, or the reason why there is none.
func (e *resumedRuns) findSuccess(work *engine.Work, claimsUnusable string, since ...*engine.Writes) engine.Match {
	old, reached := e.nodes[work.Key]
	var why string
	var ignored []string
	switch {
	case e.unusable != "":
		why = e.unusable
	case !reached:
		why = cmp.Or(work.Never, fmt.Sprintf("it did not run in %s", e.name))
	case old.success == nil:
		why = fmt.Sprintf("it did not succeed in %s", old.run)
	case e.ignores(work.Path):
		success, edited := *old.success, *work
		success.Fingerprint, edited.Fingerprint = success.Fingerprint.Without(fingerprint.IsDefinition), edited.Fingerprint.Without(fingerprint.IsDefinition)
		why = success.WhyNotReusable(&edited)
		if why == "" {
			if change, _, _ := strings.Cut(old.success.WhyNotReusable(work, since...), ";"); change != "" {
				ignored = []string{"--ignore-changes, although " + change}
			}
		}
	case len(work.Mounts) > 0:
		why = cmp.Or(old.success.WhyNotReusable(work, since...), claimsUnusable, e.claimsUnusable)
	default:
		why = old.success.WhyNotReusable(work)
	}
	if why != "" {
		return engine.Match{Why: why}
	}
	trusted := work.Fingerprint.Unknowns(old.success.Fingerprint)
	if work.Fetched {
		trusted = append(trusted, "the images and ConfigMaps of what a resolver fetches")
	}
	return engine.Match{Success: old.success, Why: "run " + old.run, Fingerprint: old.success.Fingerprint, Trusted: append(trusted, ignored...)}
}

// ignores reports whether ignored lists the node or a task around it, by name or by its path without selectors.
func (e *resumedRuns) ignores(path string) bool {
	bare := "/" + engine.TaskOf(path) + "/"
	return slices.ContainsFunc(e.ignored, func(task string) bool { return strings.Contains(bare, "/"+task+"/") })
}

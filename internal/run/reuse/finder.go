// Package reuse finds recorded successes that can stand in for work: in a resumed run's journal, or in the cache.
package reuse

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

// Finder is one run's engine.Memory: the run that it resumes, if any, and then the cache.
type Finder struct {
	Run    *v1beta1.CustomRun
	Source *compile.Source
	Cluster
	Cache *Cache
	Now   func() time.Time
	// Forecast is set where Run is the one to be resumed, by a copy of its PipelineRun that would run all its tasks again.
	Forecast bool

	resumed *resumedRuns
	// otherWrites holds what other runs, and the tasks of parent pipelines, have written.
	otherWrites     engine.Writes
	parentRequested bool
	// recorded holds the claims whose ClaimHistory lists the run.
	recorded map[string]bool
}

// OnAnswer takes note of an answer. If it names the run to resume, or the parent, Learn reads what that has done.
func (m *Finder) OnAnswer(ctx context.Context, request plan.Request, answer []byte) error {
	if !isResumeRequest(request) && !compile.ParentLookup.Matches(request) {
		return nil
	}
	switch run := identityIn(answer); {
	case run.UID == "":
		return nil
	case compile.ParentLookup.Matches(request):
		m.parentRequested = true
		return m.loadParentWrites(ctx, m.Run)
	default:
		return m.loadResumed(ctx, run)
	}
}

func isResumeRequest(request plan.Request) bool {
	return compile.ResumedRunLookup.Matches(request) || compile.ResumeKeyLookup.Matches(request)
}

func identityIn(answer []byte) (run compile.Identity) {
	_ = json.Unmarshal(answer, &run) // the resolver wrote it
	return run
}

// FindSuccess implements engine.Memory.
func (m *Finder) FindSuccess(work *engine.Work, own *engine.Writes) engine.Match {
	var misses []string
	if m.resumed != nil {
		found := m.resumed.findSuccess(work, m.whyClaimsUnknown(work.Mounts), own, &m.otherWrites, m.Cache.lastWrite(m.Source.Namespace, work))
		if found.Success != nil {
			return found
		}
		misses = append(misses, found.Why)
	}
	if work.Cache != nil {
		found := engine.Match{Why: m.whyClaimsUnknown(work.Cache.ReliesOn(work.Mounts))}
		if found.Why == "" {
			found = m.Cache.findSuccess(m.Source.Namespace, work, m.Now(), own, &m.otherWrites)
		}
		if found.Success != nil {
			return found
		}
		// Both may give the same cause.
		if len(misses) == 0 || !strings.HasPrefix(found.Why, misses[0]) {
			misses = append(misses, found.Why)
		}
	}
	return engine.Match{Why: strings.Join(misses, "; ")}
}

// whyClaimsUnknown says why a run inside another cannot know what is on a claim.
func (m *Finder) whyClaimsUnknown(mounts []plan.Mount) string {
	if len(mounts) == 0 || m.Source.Depth() == 0 {
		return ""
	}
	return fmt.Sprintf("its run is inside another, whose tasks may write to claim %q unseen; a graphRef would keep them in one run", mounts[0].Claim)
}

// withOuterTasks keeps a run inside another, such as a PipelineLoop after a cached build, from counting as another Graph
// on the claims that it was given.
func (m *Finder) withOuterTasks(write *engine.Write) *engine.Write {
	given := children.ClaimNames(children.Bindings(m.Source))
	if m.Source.Depth() == 0 || slices.ContainsFunc(write.Mounts, func(mount plan.Mount) bool { return !slices.Contains(given, mount.Claim) }) {
		return write
	}
	inner := *write
	inner.Tasks = engine.EveryTask
	return &inner
}

// store offers a success to the cache. recent holds the answers that were read again a moment ago, and gains any others.
func (m *Finder) store(ctx context.Context, success *engine.Success, recent map[plan.Request][]byte) (err error) {
	if m.whyClaimsUnknown(success.Cache.ReliesOn(success.Mounts)) != "" {
		return nil
	}
	for _, request := range success.Unpinned {
		if recent[request] == nil {
			answer, err := m.readAgain(ctx, request)
			if err != nil {
				return err
			}
			recent[request] = answer
		}
		// The pod may have read either, as when a ConfigMap was edited while it waited for a node.
		if !slices.Equal(recent[request], success.Facts[request]) {
			return nil
		}
	}
	var unusable string
	if success.Fetched {
		if unusable, err = m.whyFetchedUnusable(ctx, success); err != nil {
			return err
		}
	}
	return m.Cache.store(ctx, m.Source.Namespace, success, unusable)
}

func (m *Finder) readAgain(ctx context.Context, request plan.Request) ([]byte, error) {
	// With a deadline, a slow registry's answer would be left for a later pass, and the run may end first. It has its own timeout.
	if compile.ImageDigestLookup.Matches(request) {
		ctx = context.WithoutCancel(ctx)
	}
	return m.Answer(ctx, m.Run, request)
}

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

// Memory is one run's engine.Memory: the run that it resumes, if any, and then the cache.
type Memory struct {
	Run    *v1beta1.CustomRun
	Source *compile.Source
	Cluster
	Cache *Cache
	Now   func() time.Time
	// Forecast is set where Run is the one to be resumed, by a copy of its PipelineRun that would run all its tasks again.
	Forecast bool

	earlier *earlier
	// others holds what other runs, and the tasks of parent pipelines, have written.
	others         engine.Writes
	askedForParent bool
	// recorded holds the claims whose ClaimHistory lists the run.
	recorded map[string]bool
}

// Learn takes note of an answer. If it names the run to resume, or the parent, Learn reads what that has done.
func (m *Memory) Learn(ctx context.Context, question plan.Question, answer []byte) error {
	if !namesRun(question) && !compile.ParentLookup.Matches(question) {
		return nil
	}
	switch run := identityIn(answer); {
	case run.UID == "":
		return nil
	case compile.ParentLookup.Matches(question):
		m.askedForParent = true
		return m.readParent(ctx, m.Run)
	default:
		return m.resume(ctx, run)
	}
}

func namesRun(question plan.Question) bool {
	return compile.ResumedRunLookup.Matches(question) || compile.ResumeKeyLookup.Matches(question)
}

func identityIn(answer []byte) (run compile.Identity) {
	_ = json.Unmarshal(answer, &run) // the resolver wrote it
	return run
}

// Recall implements engine.Memory.
func (m *Memory) Recall(work *engine.Work, own *engine.Writes) engine.Recollection {
	var misses []string
	if m.earlier != nil {
		found := m.earlier.recall(work, m.unseenWriters(work.Mounts), own, &m.others, m.Cache.lastWrite(m.Source.Namespace, work))
		if found.Success != nil {
			return found
		}
		misses = append(misses, found.Why)
	}
	if work.Cache != nil {
		found := engine.Recollection{Why: m.unseenWriters(work.Cache.ReliesOn(work.Mounts))}
		if found.Why == "" {
			found = m.Cache.recall(m.Source.Namespace, work, m.Now(), own, &m.others)
		}
		if found.Success != nil {
			return found
		}
		// Both may give the same cause.
		if len(misses) == 0 || !strings.HasPrefix(found.Why, misses[0]) {
			misses = append(misses, found.Why)
		}
	}
	return engine.Recollection{Why: strings.Join(misses, "; ")}
}

// unseenWriters says why a run inside another cannot know what is on a claim.
func (m *Memory) unseenWriters(mounts []plan.Mount) string {
	if len(mounts) == 0 || m.Source.Depth() == 0 {
		return ""
	}
	return fmt.Sprintf("its run is inside another, whose tasks may write to claim %q unseen; a graphRef would keep them in one run", mounts[0].Claim)
}

// amongOuterTasks keeps a run inside another, such as a PipelineLoop after a cached build, from counting as another Graph
// on the claims that it was given.
func (m *Memory) amongOuterTasks(write *engine.Write) *engine.Write {
	given := children.ClaimNames(children.Bindings(m.Source))
	if m.Source.Depth() == 0 || slices.ContainsFunc(write.Mounts, func(mount plan.Mount) bool { return !slices.Contains(given, mount.Claim) }) {
		return write
	}
	inner := *write
	inner.Tasks = engine.EveryTask
	return &inner
}

// store offers a success to the cache. recent holds the answers that were read again a moment ago, and gains any others.
func (m *Memory) store(ctx context.Context, success *engine.Success, recent map[plan.Question][]byte) (err error) {
	if m.unseenWriters(success.Cache.ReliesOn(success.Mounts)) != "" {
		return nil
	}
	for _, question := range success.Unpinned {
		if recent[question] == nil {
			answer, err := m.readAgain(ctx, question)
			if err != nil {
				return err
			}
			recent[question] = answer
		}
		// The pod may have read either, as when a ConfigMap was edited while it waited for a node.
		if !slices.Equal(recent[question], success.Facts[question]) {
			return nil
		}
	}
	var unusable string
	if success.Fetched {
		if unusable, err = m.doubtOfFetched(ctx, success); err != nil {
			return err
		}
	}
	return m.Cache.store(ctx, m.Source.Namespace, success, unusable)
}

func (m *Memory) readAgain(ctx context.Context, question plan.Question) ([]byte, error) {
	// With a deadline, a slow registry's answer would be left for a later pass, and the run may end first. It has its own timeout.
	if compile.ImageDigestLookup.Matches(question) {
		ctx = context.WithoutCancel(ctx)
	}
	return m.Answer(ctx, m.Run, question)
}

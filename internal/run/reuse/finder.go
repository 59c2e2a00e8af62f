package reuse

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"weft.dev/weft/internal/run/controls"
	"weft.dev/weft/pkg/apis/weft"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/podwrites"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// Finder is one run's engine.SuccessFinder. It looks in the run that is being resumed, if any, and then in the cache.
type Finder struct {
	Run    *v1beta1.CustomRun
	Source *compile.Source
	Cluster
	Cache *Cache
	Pods  *podwrites.Watcher
	Now   func() time.Time
	// DryRun is set to predict what a resume of Run would reuse. That resume would be in a copy of Run's PipelineRun,
	// whose other tasks all run again.
	DryRun bool

	resumed *resumedRuns
	// otherWrites contains what other runs, and the tasks of parent pipelines, have written.
	otherWrites     engine.Writes
	parentRequested bool
	// recorded contains the run's folder in each ClaimHistory that lists it, by claim.
	recorded map[string]plan.Mount
	// concurrent contains the other runs that write to the claims of its cached tasks.
	concurrent map[types.UID]writesOfRun
}

// OnAnswer sees the answer to each look-up. If that names the run to resume or the parent PipelineRun, it loads what that run has done.
func (f *Finder) OnAnswer(ctx context.Context, request plan.Request, answer []byte) error {
	if !isResumeRequest(request) && !compile.ParentLookup.Matches(request) {
		return nil
	}
	switch run := identityIn(answer); {
	case run.UID == "":
		return nil
	case compile.ParentLookup.Matches(request):
		f.parentRequested = true
		return f.loadParentWrites(ctx, f.Run)
	default:
		return f.loadResumed(ctx, run)
	}
}

func isResumeRequest(request plan.Request) bool {
	return compile.ResumedRunLookup.Matches(request) || compile.ResumeKeyLookup.Matches(request)
}

func identityIn(answer []byte) (run compile.Identity) {
	_ = json.Unmarshal(answer, &run) // the resolver wrote it
	return run
}

// FindSuccess implements engine.SuccessFinder.
func (f *Finder) FindSuccess(work *engine.Work, own *engine.Writes) engine.Match {
	if why := cmp.Or(f.whyRerun(work), whyNotWhole(work)); why != "" {
		return engine.Match{Why: why}
	}
	var misses []string
	ofPods := f.Pods.LastWrites(f.Source.Namespace, work.Mounts)
	if f.resumed != nil && !work.IsGroup {
		found := f.resumed.findSuccess(work, f.whyClaimsUnknown(work.Mounts), own, &f.otherWrites, ofPods, f.writersSinceLoad(work.Mounts))
		if found.Success != nil {
			return found
		}
		misses = append(misses, found.Why)
	}
	if work.Cache != nil {
		found := engine.Match{Why: f.whyClaimsUnknown(work.Cache.ReliesOn(work.Mounts))}
		if found.Why == "" {
			found = f.Cache.findSuccess(f.Source.Namespace, work, f.Now(), own, &f.otherWrites, ofPods)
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

// whyRerun says why the annotation resume-rerun has the work run again, or returns "".
func (f *Finder) whyRerun(work *engine.Work) string {
	paths := controls.SplitList(f.Source.Annotations[weft.ResumeRerunAnnotation])
	for _, path := range paths {
		// A path with no selectors names a task in every iteration. One inside a child, or inside a cached graph, names all of that.
		for _, own := range []string{work.Path, engine.TaskOf(work.Path)} {
			if own == path || engine.IsDescendant(own, path) || engine.IsDescendant(path, work.Path) {
				return "--rerun names " + path
			}
		}
	}
	// Its params may be the same as before, so that the cache would have it.
	if len(paths) > 0 && work.Cache != nil && work.InputsEnded > engine.MicrosOf(f.Source.Started) {
		return "it depends on a task that ran again, under --rerun"
	}
	return ""
}

// whyNotWhole says why one cache entry cannot stand for a nested graph, or returns "". Only a single execution is followed
// closely enough to know what it left on a claim, or what a resolver fetched for it.
func whyNotWhole(work *engine.Work) string {
	switch folders := work.Cache.ReliesOn(work.Mounts); {
	case !work.IsGroup:
		return ""
	case len(folders) > 0:
		return fmt.Sprintf("one entry cannot vouch for the files that a graph's tasks use on claim %q; set cache on those tasks, or ignoreWorkspaces", folders[0].Claim)
	case work.Fetched:
		return "a resolver fetches one of its Tasks, so one entry cannot stand for the graph; set cache on its tasks"
	default:
		return ""
	}
}

// WritesMeanwhile implements engine.SuccessFinder.
func (f *Finder) WritesMeanwhile(folders []plan.Mount) []*engine.Writes {
	return []*engine.Writes{f.Pods.LastWrites(f.Source.Namespace, folders), &f.otherWrites, f.writersSince(f.Source.Started, folders)}
}

// whyClaimsUnknown says why a nested run cannot know what is on the mounted claims. It returns "" for a top-level run, or
// if there are no mounts.
func (f *Finder) whyClaimsUnknown(mounts []plan.Mount) string {
	if len(mounts) == 0 || f.Source.Depth() == 0 {
		return ""
	}
	return fmt.Sprintf("its run is inside another, whose tasks may write to claim %q unseen; a graphRef would keep them in one run", mounts[0].Claim)
}

// withOuterTasks adjusts the write of a nested run to the claims that it was given. Suppose that a Graph has a cached
// build and then a PipelineLoop on the same claim. The loop's run would look like an unrelated Graph, and invalidate the
// build.
func (f *Finder) withOuterTasks(write *engine.Write) *engine.Write {
	given := children.ClaimNames(children.Bindings(f.Source))
	if f.Source.Depth() == 0 || slices.ContainsFunc(write.Mounts, func(mount plan.Mount) bool { return !slices.Contains(given, mount.Claim) }) {
		return write
	}
	inner := *write
	inner.Tasks = engine.EveryTask
	return &inner
}

// recentReads remembers what was read for a batch of successes, so that the batch makes each request once.
type recentReads struct {
	answers   map[plan.Request][]byte
	histories map[string][]*v1alpha1.ClaimHistory
}

// store offers a success to the cache, unless something that it read has changed meanwhile.
func (f *Finder) store(ctx context.Context, success *engine.Success, recent recentReads) (err error) {
	folders := success.Cache.ReliesOn(success.Mounts)
	if f.whyClaimsUnknown(folders) != "" || whyNotWhole(&success.Work) != "" {
		return nil
	}
	for _, request := range success.Unpinned {
		if recent.answers[request] == nil {
			answer, err := f.readAgain(ctx, request)
			if err != nil {
				return err
			}
			recent.answers[request] = answer
		}
		// The pod may have read either version, as when a ConfigMap was edited while the pod waited for a node.
		if !slices.Equal(recent.answers[request], success.Facts[request]) {
			return nil
		}
	}
	var unusable string
	if success.Fetched {
		if unusable, err = f.whyFetchedUnusable(ctx, success); err != nil {
			return err
		}
	}
	if unusable == "" {
		if unusable, err = f.whyWrittenMeanwhile(ctx, success, folders, recent.histories); err != nil {
			return err
		}
	}
	return f.Cache.store(ctx, f.Source.Namespace, success, unusable)
}

func (f *Finder) readAgain(ctx context.Context, request plan.Request) ([]byte, error) {
	// Under the pass's deadline, a slow registry's answer would be left for a later pass, and the run may end first. The
	// look-up has its own timeout.
	if compile.ImageDigestLookup.Matches(request) {
		ctx = context.WithoutCancel(ctx)
	}
	return f.Answer(ctx, f.Run, request)
}

package reuse

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	weftclient "weft.dev/weft/pkg/client/clientset/versioned/typed/weft/v1alpha1"
)

// recordFolders lists the run in the ClaimHistory of each claim that it is about to write, with a folder that contains all of
// its writes so far. That stands if the run is deleted.
func (f *Finder) recordFolders(ctx context.Context, write *engine.Write) error {
	for _, mount := range write.Mounts {
		if recorded, found := f.recorded[mount.Claim]; found && recorded.Contains(mount) {
			continue
		}
		if err := f.recordWriter(ctx, mount.Claim, v1alpha1.ClaimWriter{Run: f.Source.Name, UID: f.Source.UID, Path: mount.Path}); err != nil {
			return err
		}
	}
	return nil
}

// recordLastWrites adds to each ClaimHistory the folder that the run wrote, and when it stopped. It is called once the run has ended.
func (f *Finder) recordLastWrites(ctx context.Context, writes []*engine.Write) error {
	folders, ends := map[string]plan.Mount{}, map[string]engine.Micros{}
	for _, write := range writes {
		for _, mount := range write.Mounts {
			if others, found := folders[mount.Claim]; found {
				mount = others.CommonAncestor(mount)
			}
			folders[mount.Claim], ends[mount.Claim] = mount, max(ends[mount.Claim], write.Ended)
		}
	}
	for _, claim := range slices.Sorted(maps.Keys(folders)) {
		own := v1alpha1.ClaimWriter{Run: f.Source.Name, UID: f.Source.UID, Path: folders[claim].Path}
		// Otherwise the ClaimHistory's controller adds the end, once the run has finished and its pods have stopped.
		if ends[claim] != engine.NotEnded {
			own.Ended = new(metav1.NewMicroTime(ends[claim].Time()))
		}
		if err := f.recordWriter(ctx, claim, own); err != nil {
			return err
		}
	}
	return nil
}

func (f *Finder) recordWriter(ctx context.Context, claim string, own v1alpha1.ClaimWriter) error {
	// A nested run is not listed. The outer run lists the same writes, and may prune the nested one, which would look
	// like a deleted writer.
	if f.Source.Depth() > 0 {
		return nil
	}
	found, err := f.readClaim(ctx, claim)
	if err != nil || found.UID == "" {
		return err // no success can be on a claim that does not exist
	}
	// A claim that a run made for itself has one writer at a time.
	if found.OfRun {
		own.Path = ""
	} else {
		raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
		if err := retry.OnError(retry.DefaultRetry, raced, func() error { return f.putWriter(ctx, found, &own) }); err != nil {
			return fmt.Errorf("writing ClaimHistory %s: %w", claim, err)
		}
	}
	if f.recorded == nil {
		f.recorded = map[string]plan.Mount{}
	}
	f.recorded[claim] = plan.Mount{Claim: claim, Path: own.Path}
	return nil
}

func (f *Finder) readClaim(ctx context.Context, name string) (compile.Claim, error) {
	answer, err := f.Answer(ctx, f.Run, compile.ClaimLookup.Request(name))
	if err != nil {
		return compile.Claim{}, err
	}
	return compile.ClaimLookup.Decode(answer)
}

func (f *Finder) emptyHistory(claim compile.Claim) *v1alpha1.ClaimHistory {
	owner := metav1.OwnerReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Name: claim.Name, UID: cmp.Or(claim.ObjectUID, claim.UID)}
	return &v1alpha1.ClaimHistory{ObjectMeta: metav1.ObjectMeta{Name: claim.Name, Namespace: f.Source.Namespace, OwnerReferences: []metav1.OwnerReference{owner}}}
}

// ensureHistory creates a claim's ClaimHistory, unless it has one.
func (f *Finder) ensureHistory(ctx context.Context, name string) error {
	if f.Pods.History(types.NamespacedName{Namespace: f.Source.Namespace, Name: name}) != nil {
		return nil
	}
	claim, err := f.readClaim(ctx, name)
	if err != nil || claim.UID == "" {
		return err
	}
	if _, err := f.claimHistories().Create(ctx, f.emptyHistory(claim), metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("writing ClaimHistory %s: %w", name, err)
	}
	return nil
}

// putWriter widens own to the folder that the history already has for the run, as after a restart.
func (f *Finder) putWriter(ctx context.Context, claim compile.Claim, own *v1alpha1.ClaimWriter) error {
	histories := f.claimHistories()
	history, err := histories.Get(ctx, claim.Name, metav1.GetOptions{})
	isNew := apierrors.IsNotFound(err)
	if isNew {
		history = f.emptyHistory(claim)
	} else if err != nil {
		return err
	}
	spec := &history.Spec
	if at := slices.IndexFunc(spec.Writers, func(writer v1alpha1.ClaimWriter) bool { return writer.UID == own.UID }); at >= 0 {
		own.Path = plan.Mount{Path: own.Path}.CommonAncestor(plan.Mount{Path: spec.Writers[at].Path}).Path
		spec.Writers = slices.Delete(spec.Writers, at, at+1)
	}
	spec.Writers, history.OwnerReferences = append(spec.Writers, *own), f.emptyHistory(claim).OwnerReferences
	truncate(spec)
	if isNew {
		_, err = histories.Create(ctx, history, metav1.CreateOptions{})
	} else {
		_, err = histories.Update(ctx, history, metav1.UpdateOptions{})
	}
	return err
}

// truncate drops all but the newest ended writers, and records in TruncatedAt when the last dropped one ended.
func truncate(spec *v1alpha1.ClaimHistorySpec) {
	const mostEnded = 100
	ended := 0
	for i, writer := range slices.Backward(spec.Writers) {
		if writer.Ended == nil {
			continue
		}
		ended++
		if ended <= mostEnded {
			continue
		}
		if spec.TruncatedAt == nil || spec.TruncatedAt.Before(writer.Ended) {
			spec.TruncatedAt = writer.Ended
		}
		spec.Writers = slices.Delete(spec.Writers, i, i+1)
	}
}

func (f *Finder) readClaimHistories(ctx context.Context, claims []string) (histories []*v1alpha1.ClaimHistory, _ error) {
	for _, claim := range claims {
		switch history, err := f.claimHistories().Get(ctx, claim, metav1.GetOptions{}); {
		case err == nil:
			histories = append(histories, history)
		case !apierrors.IsNotFound(err):
			return nil, fmt.Errorf("reading ClaimHistory %s: %w", claim, err)
		}
	}
	return histories, nil
}

func (f *Finder) claimHistories() weftclient.ClaimHistoryInterface {
	return f.Cache.client.WeftV1alpha1().ClaimHistories(f.Source.Namespace)
}

func writersIn(histories []*v1alpha1.ClaimHistory) map[types.UID]bool {
	listed := map[types.UID]bool{}
	for _, history := range histories {
		for _, writer := range history.Spec.Writers {
			listed[writer.UID] = true
		}
	}
	return listed
}

// deletedWriters returns the writes that runs which no longer exist made to a claim after since.
func (f *Finder) deletedWriters(history *v1alpha1.ClaimHistory, since engine.Micros, exist map[types.UID]bool) (writes []*engine.Write) {
	for _, writer := range history.Spec.Writers {
		// A run that was deleted only just now has no end yet.
		if ended := min(endOfWriter(writer), engine.MicrosOf(f.Now())); !exist[writer.UID] && ended >= since {
			writes = append(writes, externalWrite("the deleted run "+writer.Run, "", []plan.Mount{{Claim: history.Name, Path: writer.Path}}, ended))
		}
	}
	if dropped := history.Spec.TruncatedAt; dropped != nil && engine.MicrosOf(dropped.Time) >= since {
		writes = append(writes, truncatedWrite(history.Name, dropped))
	}
	return writes
}

func truncatedWrite(claim string, ended *metav1.MicroTime) *engine.Write {
	return externalWrite("one of over 100 other runs", "", []plan.Mount{{Claim: claim}}, engine.MicrosOf(ended.Time))
}

package reuse

import (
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

// recordFirstWrite lists the run in the ClaimHistory of each claim that it is about to write for the first time.
func (m *Finder) recordFirstWrite(ctx context.Context, write *engine.Write) error {
	for _, mount := range write.Mounts {
		if m.recorded[mount.Claim] {
			continue
		}
		if err := m.recordWriter(ctx, mount.Claim, v1alpha1.ClaimWriter{Run: m.Source.Name, UID: m.Source.UID}); err != nil {
			return err
		}
	}
	return nil
}

// recordLastWrites adds where and until when the run wrote, once it has ended.
func (m *Finder) recordLastWrites(ctx context.Context, writes []*engine.Write) error {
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
		ended := metav1.NewMicroTime(m.Now())
		if ends[claim] != engine.NotEnded {
			ended.Time = ends[claim].Time()
		}
		if err := m.recordWriter(ctx, claim, v1alpha1.ClaimWriter{Run: m.Source.Name, UID: m.Source.UID, Path: folders[claim].Path, Ended: &ended}); err != nil {
			return err
		}
	}
	return nil
}

func (m *Finder) recordWriter(ctx context.Context, claim string, own v1alpha1.ClaimWriter) error {
	// The run around this one lists the same writes, and prunes this one while it goes on.
	if m.Source.Depth() > 0 {
		return nil
	}
	answer, err := m.Answer(ctx, m.Run, compile.ClaimLookup.Request(claim))
	if err != nil {
		return err
	}
	found, err := compile.ClaimLookup.Decode(answer)
	if err != nil || found.UID == "" {
		return err // no success can be on a claim that does not exist
	}
	// A claim that a run made for itself has one writer at a time.
	if !found.OfRun {
		owner := metav1.OwnerReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Name: claim, UID: found.UID}
		raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
		if err := retry.OnError(retry.DefaultRetry, raced, func() error { return m.putWriter(ctx, owner, own) }); err != nil {
			return fmt.Errorf("writing ClaimHistory %s: %w", claim, err)
		}
	}
	if m.recorded == nil {
		m.recorded = map[string]bool{}
	}
	m.recorded[claim] = true
	return nil
}

func (m *Finder) putWriter(ctx context.Context, claim metav1.OwnerReference, own v1alpha1.ClaimWriter) error {
	histories := m.claimHistories()
	history, err := histories.Get(ctx, claim.Name, metav1.GetOptions{})
	isNew := apierrors.IsNotFound(err)
	if isNew {
		history = &v1alpha1.ClaimHistory{ObjectMeta: metav1.ObjectMeta{Name: claim.Name, Namespace: m.Source.Namespace}}
	} else if err != nil {
		return err
	}
	spec := &history.Spec
	spec.Writers = slices.DeleteFunc(spec.Writers, func(writer v1alpha1.ClaimWriter) bool { return writer.UID == own.UID })
	if err := m.endLostWriters(ctx, spec.Writers); err != nil {
		return err
	}
	spec.Writers, history.OwnerReferences = append(spec.Writers, own), []metav1.OwnerReference{claim}
	if truncate(spec); isNew {
		_, err = histories.Create(ctx, history, metav1.CreateOptions{})
	} else {
		_, err = histories.Update(ctx, history, metav1.UpdateOptions{})
	}
	return err
}

// endLostWriters gives an end to the runs that recorded none, as they were deleted or aborted. Until then they undo every success.
func (m *Finder) endLostWriters(ctx context.Context, writers []v1alpha1.ClaimWriter) error {
	const mostRequests = 8
	requests := 0
	for i := range writers {
		writer := &writers[i]
		if writer.Ended != nil || requests == mostRequests {
			continue
		}
		requests++
		run, err := m.Tekton.TektonV1beta1().CustomRuns(m.Source.Namespace).Get(ctx, writer.Run, metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		if err != nil || run.UID != writer.UID || run.IsDone() {
			writer.Ended = new(metav1.NewMicroTime(m.Now()))
		}
	}
	return nil
}

func truncate(spec *v1alpha1.ClaimHistorySpec) {
	const mostEnded = 100
	ended := 0
	for i, writer := range slices.Backward(spec.Writers) {
		if writer.Ended == nil {
			continue
		}
		if ended++; ended <= mostEnded {
			continue
		}
		if spec.TruncatedAt == nil || spec.TruncatedAt.Before(writer.Ended) {
			spec.TruncatedAt = writer.Ended
		}
		spec.Writers = slices.Delete(spec.Writers, i, i+1)
	}
}

func (m *Finder) readClaimHistories(ctx context.Context, claims []string) (histories []*v1alpha1.ClaimHistory, _ error) {
	for _, claim := range claims {
		switch history, err := m.claimHistories().Get(ctx, claim, metav1.GetOptions{}); {
		case err == nil:
			histories = append(histories, history)
		case !apierrors.IsNotFound(err):
			return nil, fmt.Errorf("reading ClaimHistory %s: %w", claim, err)
		}
	}
	return histories, nil
}

func (m *Finder) claimHistories() weftclient.ClaimHistoryInterface {
	return m.Cache.client.WeftV1alpha1().ClaimHistories(m.Source.Namespace)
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

// addDeletedWriters notes the writes to a claim, since a time, of the runs that no longer exist.
func (m *Finder) addDeletedWriters(ctx context.Context, history *v1alpha1.ClaimHistory, since engine.Micros, exist map[types.UID]bool) error {
	add := func(who, path string, end *metav1.MicroTime) {
		if ended := engine.MicrosOf(end.Time); ended >= since {
			m.otherWrites.Add(externalWrite(who, "", []plan.Mount{{Claim: history.Name, Path: path}}, ended))
		}
	}
	changed := false
	for i := range history.Spec.Writers {
		writer := &history.Spec.Writers[i]
		if exist[writer.UID] {
			continue
		}
		// It was deleted while it ran. With no end, it would undo the successes of every later resume too.
		if writer.Ended == nil {
			writer.Ended, changed = new(metav1.NewMicroTime(m.Now())), true
		}
		add("the deleted run "+writer.Run, writer.Path, writer.Ended)
	}
	if history.Spec.TruncatedAt != nil {
		add("one of over 100 other runs", "", history.Spec.TruncatedAt)
	}
	// A dry run asks in the name of the finished run, and changes nothing.
	if !changed || m.Run.IsDone() {
		return nil
	}
	_, err := m.claimHistories().Update(ctx, history, metav1.UpdateOptions{})
	return err
}

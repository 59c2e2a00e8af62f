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
	"k8s.io/utils/ptr"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// recordFirstWrite lists the run in the ClaimHistory of each claim that it is about to write for the first time.
func (m *Memory) recordFirstWrite(ctx context.Context, write *engine.Write) error {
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
func (m *Memory) recordLastWrites(ctx context.Context, writes []*engine.Write) error {
	folders, ends := map[string]plan.Mount{}, map[string]engine.Micros{}
	for _, write := range writes {
		for _, mount := range write.Mounts {
			if others, found := folders[mount.Claim]; found {
				mount = others.Around(mount)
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

func (m *Memory) recordWriter(ctx context.Context, claim string, own v1alpha1.ClaimWriter) error {
	// The run around this one lists the same writes, and prunes this one while it goes on.
	if m.Source.Depth() > 0 {
		return nil
	}
	answer, err := m.Answer(ctx, m.Run, compile.ClaimLookup.Request(claim))
	if err != nil {
		return err
	}
	uid := identityIn(answer).UID
	if uid == "" {
		return nil // no success can be on a claim that does not exist
	}
	owner := metav1.OwnerReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Name: claim, UID: uid}
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	if err := retry.OnError(retry.DefaultRetry, raced, func() error { return m.putWriter(ctx, owner, own) }); err != nil {
		return fmt.Errorf("writing ClaimHistory %s: %w", claim, err)
	}
	if m.recorded == nil {
		m.recorded = map[string]bool{}
	}
	m.recorded[claim] = true
	return nil
}

func (m *Memory) putWriter(ctx context.Context, claim metav1.OwnerReference, own v1alpha1.ClaimWriter) error {
	histories := m.Cache.client.WeftV1alpha1().ClaimHistories(m.Source.Namespace)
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
func (m *Memory) endLostWriters(ctx context.Context, writers []v1alpha1.ClaimWriter) error {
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

// readDeletedWriters notes the writes to a claim, since a time, of the runs that no longer exist.
func (m *Memory) readDeletedWriters(ctx context.Context, claim string, since engine.Micros, exist map[types.UID]bool) error {
	history, err := m.Cache.client.WeftV1alpha1().ClaimHistories(m.Source.Namespace).Get(ctx, claim, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("reading ClaimHistory %s: %w", claim, err)
	}
	add := func(who, path string, end *metav1.MicroTime) {
		ended := engine.MicrosOf(ptr.Deref(end, metav1.NewMicroTime(m.Now())).Time)
		if ended >= since {
			m.others.Add(anyFiles(who, "", []plan.Mount{{Claim: claim, Path: path}}, ended))
		}
	}
	for _, writer := range history.Spec.Writers {
		if !exist[writer.UID] {
			add("the deleted run "+writer.Run, writer.Path, writer.Ended)
		}
	}
	if history.Spec.TruncatedAt != nil {
		add("one of over 100 other runs", "", history.Spec.TruncatedAt)
	}
	return nil
}

package podwrites

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

func endOf(write v1alpha1.ClaimPod) engine.Micros {
	if write.Ended == nil {
		return engine.NotEnded
	}
	return engine.MicrosOf(write.Ended.Time)
}

// merge adds the writes that this process has seen to those that a ClaimHistory has. A write that the history has as going
// on, and whose pod has vanished, gets the end vanished.
func merge(recorded, seen []v1alpha1.ClaimPod, vanished *metav1.MicroTime) (merged []v1alpha1.ClaimPod) {
	ends := map[types.UID]*metav1.MicroTime{}
	for _, write := range recorded {
		if write.Ended == nil {
			write.Ended = vanished
			if at := slices.IndexFunc(seen, func(s v1alpha1.ClaimPod) bool { return s.UID == write.UID }); at >= 0 {
				write.Ended = seen[at].Ended
			}
		} else {
			ends[write.UID] = write.Ended
		}
		merged = append(merged, write)
	}
	for _, write := range seen {
		// After a restart, the pod's status gives the same end, rounded up.
		if end := ends[write.UID]; end != nil && write.Ended != nil && write.Ended.Sub(end.Time) <= time.Second {
			write.Ended = end
		}
		merged = append(merged, write)
	}
	return merged
}

// compact keeps the last write to each folder, newest first. If there are too many, as with a subPath for each PipelineRun,
// the oldest count as one write to the folder around them.
func compact(writes []v1alpha1.ClaimPod) (kept []v1alpha1.ClaimPod) {
	const mostFolders = 100
	slices.SortFunc(writes, func(a, b v1alpha1.ClaimPod) int {
		return cmp.Or(cmp.Compare(endOf(b), endOf(a)), cmp.Compare(a.Path, b.Path), cmp.Compare(a.Name, b.Name))
	})
	for _, write := range writes {
		folder := plan.Mount{Path: write.Path}
		switch {
		case slices.ContainsFunc(kept, func(later v1alpha1.ClaimPod) bool { return plan.Mount{Path: later.Path}.Contains(folder) }):
		case len(kept) < mostFolders:
			kept = append(kept, write)
		default:
			oldest := &kept[mostFolders-1]
			oldest.Path = folder.CommonAncestor(plan.Mount{Path: oldest.Path}).Path
		}
	}
	return kept
}

package lock

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// maxAnnotatedTickets bounds a run's overflow annotation. A run with more tickets in the overflow lists its oldest.
const maxAnnotatedTickets = 100

// overflowTicket is an entry of weft.OverflowAnnotation, which is a JSON list.
type overflowTicket struct {
	Semaphore string `json:"semaphore"`
	v1alpha1.Ticket
}

func overflowOf(run *v1beta1.CustomRun) []overflowTicket {
	if run == nil || run.Annotations[weft.OverflowAnnotation] == "" || !unfinished(run) {
		return nil
	}
	var tickets []overflowTicket
	if json.Unmarshal([]byte(run.Annotations[weft.OverflowAnnotation]), &tickets) != nil {
		return nil // the run's next Sync rewrites it
	}
	// A run that was created from a copy of another has the other's annotation.
	return slices.DeleteFunc(tickets, func(t overflowTicket) bool { return t.RunUID != run.UID || t.Run != run.Name })
}

// annotate writes the overflow annotation of the CustomRun, which lists its waiting tickets that are in no queue.
func (h *RunLocks) annotate(ctx context.Context, run *v1beta1.CustomRun, overflow []overflowTicket) error {
	var value []byte
	if len(overflow) > 0 {
		slices.SortStableFunc(overflow, func(a, b overflowTicket) int { return a.Number - b.Number })
		value, _ = json.Marshal(overflow[:min(len(overflow), maxAnnotatedTickets)]) // API types always encode
	}
	if h.annotated != nil && !isNewer(h.annotated, &run.ObjectMeta) {
		h.annotated = nil
	}
	if cmp.Or(h.annotated, &run.ObjectMeta).Annotations[weft.OverflowAnnotation] == string(value) {
		return nil
	}
	quoted := []byte("null")
	if value != nil {
		quoted, _ = json.Marshal(string(value)) // a string always encodes
	}
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"annotations":{%q:%s}}}`, run.UID, weft.OverflowAnnotation, quoted)
	patched, err := h.manager.RunClient(run.Namespace).Patch(ctx, run.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return fmt.Errorf("listing the waiting tickets on the CustomRun: %w", err)
	}
	h.annotated = new(patched.ObjectMeta)
	return nil
}

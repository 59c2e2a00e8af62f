package managedjob

import (
	"context"
	"strings"

	"weft.dev/weft/internal/kind/managedjob/jobprogress"
	"weft.dev/weft/pkg/apis/jobsmanager/v1beta1"
	"weft.dev/weft/pkg/apis/weft"
)

const (
	// finishedAnnotation contains NAME/STATUS. A restore from a backup keeps annotations and drops .status, so without it
	// a restored ManagedJob would run again. A copy under another name does run.
	finishedAnnotation = weft.GroupName + "/finished"
	// excludeFromBackup is on the CustomRun, and so on its TaskRuns. Restored without their status, they would run by themselves.
	excludeFromBackup = "velero.io/exclude-from-backup"
)

// recordedEnd returns the status with which an object of this name has finished, or nothing.
func recordedEnd(object *jobprogress.Object) v1beta1.Status {
	if text, own := strings.CutPrefix(object.Annotations[finishedAnnotation], object.Name+"/"); own && v1beta1.Status(text).Final() {
		return v1beta1.Status(text)
	}
	return ""
}

func (r *reconciler) recordEnd(ctx context.Context, object *jobprogress.Object, status v1beta1.Status) error {
	if recordedEnd(object) == status {
		return nil
	}
	var c conditionalPatch
	c.Metadata.Annotations = map[string]string{finishedAnnotation: object.Name + "/" + string(status)}
	return r.patch(ctx, object, c)
}

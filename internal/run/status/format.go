package status

import (
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// Format adapts the status for a kind from another project, whose users depend on that project's wording. Every field is optional.
type Format struct {
	// Reason rewords the condition's reason.
	Reason func(reason string, run Report) string
	// Progress replaces the counts in the message.
	Progress func(engine.Counts) string
	// Details returns a struct that embeds Weft's extraFields.
	Details func(v1alpha1.RunDetails, Report) any
	// ListsChildren asks for Report.Children, which would otherwise be most of the cost of a pass.
	ListsChildren bool
	// NoResults keeps the outcome's results out of the status.
	NoResults bool
}

func (d Format) reword(condition *apis.Condition, run Report) {
	if d.Reason != nil {
		condition.Reason = d.Reason(condition.Reason, run)
	}
}

func (d Format) progress(counts engine.Counts) string {
	if d.Progress != nil {
		return d.Progress(counts)
	}
	return progress(counts)
}

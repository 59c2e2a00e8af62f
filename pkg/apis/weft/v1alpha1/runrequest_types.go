package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// RunRequest asks a RunConfiguration for runs beside those of its triggers. It is the JSON in an annotation whose key is
// weft.RequestAnnotationPrefix and an ID. With neither Resume nor Backfill, it asks for one run of spec.run.
type RunRequest struct {
	// UID is the RunConfiguration's, so that a copy of it, as from a backup, does not answer the request again.
	UID types.UID `json:"uid"`
	// Created orders the requests.
	Created metav1.Time `json:"created"`
	// Params replace those of the same names in spec.run or in the run to resume, or add to them.
	Params []RunParam `json:"params,omitempty"`
	// Resume is a copy of a finished run, with the annotation weft.dev/resume-from. It has no params, which are read from that
	// run, since they may not fit in an annotation.
	Resume *RunTemplate `json:"resume,omitempty"`
	// Backfill asks for a run for each of some scheduled times.
	Backfill *Backfill `json:"backfill,omitempty"`
}

// Backfill names scheduled times of the past.
type Backfill struct {
	// From and To are the first and last instants that count.
	From metav1.Time `json:"from"`
	To   metav1.Time `json:"to"`
	// Parallelism is how many of its runs may go at once. The default is 1.
	Parallelism int `json:"parallelism,omitempty"`
	// Rerun includes the times that have succeeded.
	Rerun bool `json:"rerun,omitempty"`
}

// RequestStatus is the progress of a RunRequest.
type RequestStatus struct {
	// ID is the end of the annotation's key.
	ID string `json:"id"`
	// Run is the newest run that it has started.
	Run string `json:"run,omitempty"`
	// Started counts its runs.
	Started int `json:"started,omitempty"`
	// Succeeded counts those that have succeeded.
	Succeeded int `json:"succeeded,omitempty"`
	// Failed counts those that have ended in any other way.
	Failed int `json:"failed,omitempty"`
	// Skipped counts the times that a backfill left out, because they had succeeded or were running.
	Skipped int `json:"skipped,omitempty"`
	// Until is the last scheduled time that a backfill has started or skipped.
	Until *metav1.Time `json:"until,omitempty"`
	// Done is set once it will start no more runs.
	Done bool `json:"done,omitempty"`
	// Waiting says why its next run has not started.
	Waiting string `json:"waiting,omitempty"`
	// Error says why it was refused.
	Error string `json:"error,omitempty"`
}

// Ended reports whether the request is done, and all of its runs have ended.
func (s *RequestStatus) Ended() bool { return s.Done && s.Succeeded+s.Failed >= s.Started }

// Package journal stores a run's source and records in Journal objects that the run owns.
//
// A journal is a stream of JSON lines, one for each batch, cut into segments of a fixed size. Each segment is one Journal
// object. Where a segment ends depends only on the stream. So if an old leader and a new one both append, they write the
// same object, and the API server rejects the second write as a conflict.
package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/kmap"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// Format is the version of the layout that this package writes.
const Format = 1

// tornMarker ends a batch that a crash left half written, so that readers skip it. JSON never contains this byte, ASCII's "cancel".
const tornMarker = "\x18\n"

// ErrFenced means that the stored journal is not the one in memory. Load it again.
var ErrFenced = errors.New("the journal was changed by another writer")

// DamagedError means that a segment is missing or was altered.
type DamagedError struct{ Detail string }

func (e *DamagedError) Error() string { return "the run's journal is damaged: " + e.Detail }

func damaged(format string, args ...any) error { return &DamagedError{fmt.Sprintf(format, args...)} }

// NewerError means that a later release wrote the journal.
type NewerError struct{ Detail string }

func (e *NewerError) Error() string {
	return "a newer Weft wrote this run's journal (" + e.Detail + "); upgrade Weft to go on"
}

// IsUnreadable reports whether a journal was fetched, and could not be used.
func IsUnreadable(err error) bool {
	_, isDamaged := errors.AsType[*DamagedError](err)
	_, isNewer := errors.AsType[*NewerError](err)
	return isDamaged || isNewer
}

// Store is the part of the Journal client that a Journal uses.
type Store interface {
	List(context.Context, metav1.ListOptions) (*v1alpha1.JournalList, error)
	Create(context.Context, *v1alpha1.Journal, metav1.CreateOptions) (*v1alpha1.Journal, error)
	Update(context.Context, *v1alpha1.Journal, metav1.UpdateOptions) (*v1alpha1.Journal, error)
}

// Batch is one line of the stream. It is stored whole or not at all.
type Batch struct {
	// Source is in the first batch only.
	Source  *compile.Source `json:"source,omitempty"`
	Records []engine.Record `json:"records,omitempty"`
}

// writerAnnotation names the last writer of a segment.
const writerAnnotation = weft.GroupName + "/writer"

// Journal appends to one run's stream.
type Journal struct {
	// Writer, if set, is stored with each write. If the response to a write is lost, a later load can then tell whose it was.
	Writer string

	store Store
	run   metav1.Object

	// tail is the last segment, and tailContent is its content before compression.
	tail        *v1alpha1.Journal
	tailContent []byte
	// previousChecksum is the checksum of the segment before the tail.
	previousChecksum string
	stored           int
	unsent           []byte
	// torn is set while the stream ends in a part of a batch.
	torn bool
}

// Append queues a batch for the next Flush.
func (j *Journal) Append(batch Batch) error {
	line, err := json.Marshal(batch)
	if err != nil {
		return fmt.Errorf("encoding a journal batch: %w", err)
	}
	if j.torn {
		j.unsent, j.torn = append(j.unsent, tornMarker...), false
	}
	j.unsent = append(append(j.unsent, line...), '\n')
	return nil
}

// Stored is the length of the stream that is known to be stored.
func (j *Journal) Stored() int { return j.stored }

// Unsent reports whether a batch waits for Flush.
func (j *Journal) Unsent() bool { return len(j.unsent) > 0 }

// LastWrite returns who wrote the stream's end, and when by the API server's clock, to the second.
func (j *Journal) LastWrite() (writer string, at time.Time) {
	if j.tail == nil {
		return "", at
	}
	for _, entry := range j.tail.ManagedFields {
		if entry.Time != nil && entry.Time.After(at) {
			at = entry.Time.Time
		}
	}
	return j.tail.Annotations[writerAnnotation], at
}

// Flush stores what is queued. After any error but ErrFenced, calling it again goes on from where it stopped.
func (j *Journal) Flush(ctx context.Context) error {
	for len(j.unsent) > 0 {
		segment, filled, before := j.tail, j.tailContent, j.previousChecksum
		if segment == nil || len(filled) >= segmentBytes {
			segment, before = j.nextSegment()
			filled = nil
		}
		taken := min(len(j.unsent), segmentBytes-len(filled))
		filled = append(filled[:len(filled):len(filled)], j.unsent[:taken]...)
		written, err := j.write(ctx, withContent(segment, before, filled))
		if err != nil {
			return err
		}
		j.tail, j.tailContent, j.previousChecksum = written, filled, before
		j.stored, j.unsent = j.stored+taken, j.unsent[taken:]
	}
	j.unsent = nil
	return nil
}

func (j *Journal) nextSegment() (segment *v1alpha1.Journal, before string) {
	if j.tail == nil {
		return newSegment(j.run, 0), string(j.run.GetUID())
	}
	return newSegment(j.run, j.tail.Spec.Segment+1), j.tail.Spec.Checksum
}

func (j *Journal) write(ctx context.Context, segment *v1alpha1.Journal) (written *v1alpha1.Journal, err error) {
	segment.Annotations = kmap.Union(segment.Annotations, map[string]string{writerAnnotation: j.Writer})
	updating := segment.ResourceVersion != ""
	if updating {
		written, err = j.store.Update(ctx, segment, metav1.UpdateOptions{})
	} else {
		written, err = j.store.Create(ctx, segment, metav1.CreateOptions{})
	}
	switch {
	case err == nil:
		return written, nil
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), updating && apierrors.IsNotFound(err):
		return nil, ErrFenced
	default:
		return nil, fmt.Errorf("writing Journal %s: %w", segment.Name, err)
	}
}

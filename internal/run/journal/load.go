package journal

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// Load reads a run's journal from the API server, as one batch whose Source is nil if
// there is none yet. atLeast is a length that the stream is known to have reached.
func Load(ctx context.Context, store Store, run metav1.Object, atLeast int) (*Journal, Batch, error) {
	j, past, err := Open(ctx, store, run, atLeast)
	if err != nil {
		return nil, Batch{}, err
	}
	all := Batch{Source: past.Source}
	for records := range past.Batches {
		all.Records = append(all.Records, records...)
	}
	if err := past.Err(); err != nil {
		return nil, Batch{}, err
	}
	return j, all, nil
}

// Open is Load that decodes a batch at a time. A large run's records take several times the memory of the run.
func Open(ctx context.Context, store Store, run metav1.Object, atLeast int) (*Journal, *Past, error) {
	return openAt(ctx, store, run, atLeast, Past{})
}

// openAt is Open that goes on from the offset that an earlier reading reached.
func openAt(ctx context.Context, store Store, run metav1.Object, atLeast int, past Past) (*Journal, *Past, error) {
	j := &Journal{store: store, run: run}
	segments, err := j.list(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("listing the run's Journals: %w", err)
	}
	starts, err := j.loadSegments(segments)
	if err != nil {
		return nil, nil, err
	}
	if atLeast = max(atLeast, past.offset); j.stored < atLeast {
		return nil, nil, damaged("it has %d bytes, and had %d", j.stored, atLeast)
	}
	past.stream = contentFrom(segments, starts, past.offset)
	past.advance()
	if past.err != nil {
		return nil, nil, past.err
	}
	return j, &past, nil
}

// list reads in pages, since the client keeps a whole response in memory beside the decoded objects.
func (j *Journal) list(ctx context.Context) (segments []v1alpha1.Journal, err error) {
	const segmentsPerPage = 128
	options := metav1.ListOptions{LabelSelector: weft.RunUIDLabel + "=" + string(j.run.GetUID()), Limit: segmentsPerPage}
	for {
		page, err := j.store.List(ctx, options)
		if err != nil {
			return nil, err
		}
		segments = append(segments, page.Items...)
		options.Continue = page.Continue
		if options.Continue == "" {
			return segments, nil
		}
	}
}

// Past is a stored stream, to be read once.
type Past struct {
	// Source is nil if nothing is stored yet.
	Source *compile.Source

	stream *bufio.Reader
	// offset is the length of the whole lines that were read.
	offset int
	// next is nil at the end, and after an error.
	next *Batch
	err  error
}

// Batches yields the records of each batch. It stops early at one that cannot be read, so check Err after it.
func (p *Past) Batches(yield func([]engine.Record) bool) {
	for p.next != nil && yield(p.next.Records) {
		p.advance()
	}
}

// Err says why Batches stopped early, if it did.
func (p *Past) Err() error { return p.err }

func (p *Past) advance() {
	p.next = nil
	for p.stream != nil {
		line, err := p.stream.ReadBytes('\n')
		if err != nil {
			return // the end, perhaps inside a torn batch
		}
		p.offset += len(line)
		if !bytes.HasSuffix(line, []byte(tornMarker)) {
			p.next, p.err = p.decode(line)
			return
		}
	}
}

func (p *Past) decode(line []byte) (*Batch, error) {
	// A Record is large, so growing the slice would take a third of the time.
	// A result may have keys of that name too.
	const mostExpected = 4096
	batch := Batch{Records: make([]engine.Record, 0, min(bytes.Count(line, []byte(`"at":`)), mostExpected))}
	err := json.Unmarshal(line, &batch)
	switch {
	// Check the version before the error. A newer source may not decode fully, but its version is still filled in.
	case batch.Source != nil && batch.Source.Compiler > compile.Version:
		return nil, &NewerError{fmt.Sprintf("compiler %d", batch.Source.Compiler)}
	case err != nil:
		return nil, damaged("a batch cannot be read: %v", err)
	case (p.Source == nil) == (batch.Source == nil):
		return nil, damaged("the run's source is not in the first batch alone")
	case batch.Source != nil:
		p.Source = batch.Source
		p.Source.Migrate()
	}
	return &batch, nil
}

package artifactstore

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"

	"weft.dev/weft/internal/agent/archive"
)

// deleteTimeout bounds how long a prune has an archive marked. A writer waits twice as long for a marker to go.
const deleteTimeout = time.Minute

// Pruned is an archive that a prune deleted, or would.
type Pruned struct {
	Reference archive.Reference `json:"reference"`
	Size      int64             `json:"size"`
}

// PruneOptions say what a prune leaves.
type PruneOptions struct {
	Keep []archive.Reference `json:"keep"`
	// Before spares whatever was written at or after it. No journal may name that yet.
	Before time.Time `json:"before"`
	DryRun bool      `json:"dryRun,omitempty"`
}

// Prune deletes archives, and what interrupted writes and prunes have left. Only one may run at a time.
//
// A task may write an old archive again between the look at its age and its deletion, and few stores have a conditional
// delete. So Prune writes a marker, reads the age again, deletes, and removes the marker. Save writes, waits until there
// is no marker, and checks that the archive is there. In any order of the two, Prune sees the new age or Save sees the loss.
func (s *Store) Prune(ctx context.Context, options PruneOptions, scratch string) (pruned []Pruned, err error) {
	keep := map[archive.Reference]bool{}
	for _, reference := range options.Keep {
		keep[reference] = true
	}
	names, err := s.List(ctx)
	if err == nil {
		err = os.WriteFile(scratch, []byte("tkn weft artifacts prune\n"), 0o600)
	}
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		digits, _, _ := strings.Cut(name, ".")
		reference, isOurs := archive.FromHex(digits)
		isArchive := name == digits+archiveSuffix
		isLeftover := name == digits+markerSuffix || strings.HasPrefix(name, digits+archiveSuffix+partialSuffix)
		if !isOurs || !isLeftover && (!isArchive || keep[reference]) {
			continue
		}
		object, remove, err := s.isOlder(ctx, name, options.Before)
		switch {
		case err != nil, !remove, options.DryRun:
		case isArchive:
			remove, err = s.deleteMarked(ctx, reference, options.Before, scratch)
		default:
			err = s.Delete(ctx, name)
		}
		if err != nil {
			return pruned, err
		}
		if remove && isArchive {
			pruned = append(pruned, Pruned{reference, object.Size})
		}
	}
	return pruned, nil
}

func (s *Store) isOlder(ctx context.Context, name string, than time.Time) (Object, bool, error) {
	object, err := s.Stat(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return object, false, nil
	}
	return object, err == nil && object.Modified.Before(than), err
}

func (s *Store) deleteMarked(ctx context.Context, reference archive.Reference, before time.Time, markerFile string) (deleted bool, err error) {
	name, marker := reference.Hex()+archiveSuffix, reference.Hex()+markerSuffix
	marked, cancel := context.WithTimeout(ctx, deleteTimeout)
	defer cancel()
	if err := s.Put(marked, marker, markerFile); err != nil {
		return false, err
	}
	if _, deleted, err = s.isOlder(marked, name, before); deleted {
		err = s.Delete(marked, name)
	}
	return deleted, errors.Join(err, s.Delete(ctx, marker))
}

// awaitPrune waits while an archive is marked. It ignores the marker of a prune that was killed.
func (s *Store) awaitPrune(ctx context.Context, reference archive.Reference) error {
	const interval, stale = 200 * time.Millisecond, time.Hour
	for deadline := time.Now().Add(2 * deleteTimeout); time.Now().Before(deadline); {
		marker, err := s.Stat(ctx, reference.Hex()+markerSuffix)
		if marked := err == nil && time.Since(marker.Modified) < stale; !marked {
			break
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(interval):
		}
	}
	return nil
}

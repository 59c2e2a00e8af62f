package artifactstore

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"weft.dev/weft/internal/agent/archive"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fileWith(t *testing.T, content string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "archive")
	check(t, os.WriteFile(file, []byte(content), 0o600))
	return file
}

func onAClaim(t *testing.T, dir, namespace string) *Store {
	t.Helper()
	store, err := Open("claim://store/ci", namespace, dir, nil)
	check(t, err)
	return store
}

func save(t *testing.T, store *Store, content string) archive.Reference {
	t.Helper()
	reference, err := store.Save(t.Context(), fileWith(t, content))
	check(t, err)
	return reference
}

func TestParseURLRefusesWithARemedy(t *testing.T) {
	for url, want := range map[string]string{
		"my-claim": "write s3://", "s3://": "write s3://", "https://host/x": "write s3://", "claim://Store": "the name of a PersistentVolumeClaim",
		"claim://store/../x": `".." part`, "oci://host/repo:tag": "no tag", "oci://host/repo?x=1": "disable_https=true", "s3://b?x=1": "x",
	} {
		if _, err := ParseURL(url); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v; want %s", url, err, want)
		}
	}
}

func TestAReferenceReadsOnlyItsOwnNamespace(t *testing.T) {
	dir := t.TempDir()
	reference := save(t, onAClaim(t, dir, "team"), "secret")
	if err := onAClaim(t, dir, "other").Fetch(t.Context(), reference, fileWith(t, "")); err == nil || !strings.Contains(err.Error(), "has no "+string(reference)) {
		t.Errorf("got %v", err)
	}
}

func TestAChangedArchiveIsRefusedAndDeleted(t *testing.T) {
	store := onAClaim(t, t.TempDir(), "team")
	reference := save(t, store, "right")
	check(t, store.Put(t.Context(), reference.Hex()+archiveSuffix, fileWith(t, "wrong")))
	err := store.Fetch(t.Context(), reference, fileWith(t, ""))
	if has, _ := store.Has(t.Context(), reference); has || err == nil || !strings.Contains(err.Error(), "was changed") {
		t.Errorf("got %v, and the store has it: %t", err, has)
	}
}

func TestAttemptsThatRaceLeaveOneWholeArchive(t *testing.T) {
	store, file := onAClaim(t, t.TempDir(), "team"), fileWith(t, strings.Repeat("x", 1<<20))
	var attempts sync.WaitGroup
	for range 8 {
		copied := fileWith(t, "")
		attempts.Go(func() {
			reference, err := store.Save(t.Context(), file)
			if err == nil {
				err = store.Fetch(t.Context(), reference, copied)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	attempts.Wait()
	if names, err := store.List(t.Context()); len(names) != 1 {
		t.Errorf("the store has %q, %v", names, err)
	}
}

func TestPruneDeletesOnlyWhatIsOldUnnamedAndItsOwn(t *testing.T) {
	store := onAClaim(t, t.TempDir(), "team")
	dir, cutoff := store.Backend.(folder), time.Now().Add(-time.Hour)
	named, unnamed := save(t, store, "named"), save(t, store, "unnamed")
	for _, name := range []string{"notes.txt", unnamed.Hex() + archiveSuffix + partialSuffix + "1"} {
		check(t, os.WriteFile(dir.path(name), nil, 0o600))
	}
	old, err := store.List(t.Context())
	check(t, err)
	for _, name := range old {
		check(t, os.Chtimes(dir.path(name), time.Time{}, cutoff.Add(-time.Second)))
	}
	save(t, store, "recent")
	for _, c := range []struct {
		dryRun bool
		left   int
	}{{true, 5}, {false, 3}} {
		pruned, err := store.Prune(t.Context(), PruneOptions{Keep: []archive.Reference{named}, Before: cutoff, DryRun: c.dryRun}, fileWith(t, ""))
		if left, _ := store.List(t.Context()); err != nil || len(pruned) != 1 || pruned[0] != (Pruned{unnamed, 7}) || len(left) != c.left {
			t.Errorf("with dryRun %t: pruned %v, %v, and left %q", c.dryRun, pruned, err, left)
		}
	}
}

// interrupted calls before ahead of each request.
type interrupted struct {
	Backend
	before func()
}

func (b interrupted) Put(ctx context.Context, name, file string) error {
	b.before()
	return b.Backend.Put(ctx, name, file)
}

func (b interrupted) Stat(ctx context.Context, name string) (Object, error) {
	b.before()
	return b.Backend.Stat(ctx, name)
}

func (b interrupted) Delete(ctx context.Context, name string) error {
	b.before()
	return b.Backend.Delete(ctx, name)
}

// A task writes an old archive again just before each of a prune's requests in turn.
func TestPruneIsSafeBesideAWriter(t *testing.T) {
	const requests = 5
	cutoff := time.Now().Add(-time.Hour)
	for at := range requests {
		store, file, scratch := onAClaim(t, t.TempDir(), "team"), fileWith(t, "again"), fileWith(t, "")
		reference := save(t, store, "again")
		check(t, os.Chtimes(store.Backend.(folder).path(reference.Hex()+archiveSuffix), time.Time{}, cutoff.Add(-time.Second)))
		synctest.Test(t, func(t *testing.T) {
			made, saved := 0, make(chan error, 1)
			pruner := &Store{Backend: interrupted{store.Backend, func() {
				if made++; made == at+1 {
					go func() { _, err := store.Save(t.Context(), file); saved <- err }()
					synctest.Wait()
				}
			}}}
			_, err := pruner.Prune(t.Context(), PruneOptions{Before: cutoff}, scratch)
			check(t, err)
			check(t, <-saved)
			if has, err := store.Has(t.Context(), reference); !has {
				t.Errorf("an archive that was saved before request %d is gone (%v)", at, err)
			}
		})
	}
}

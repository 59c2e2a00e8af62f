// Package artifactstore keeps archives under their digests, on a PersistentVolumeClaim, in a bucket or in a registry.
//
// Each namespace has its own part of a store. A task can therefore read no other namespace's archives, and a prune, which
// knows only what one namespace still needs, deletes no other's.
package artifactstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"time"

	"weft.dev/weft/internal/agent/archive"
)

// Backend is one namespace's part of a store: a flat set of named objects. It retries what may be transient.
type Backend interface {
	// CheckWritable fails if a Put would. It gives up soon, where Put tries for minutes.
	CheckWritable(ctx context.Context) error
	// Put stores a local file. The object appears whole or not at all.
	Put(ctx context.Context, name, file string) error
	// Get and Stat return fs.ErrNotExist if there is no such object.
	Get(ctx context.Context, name, file string) error
	Stat(ctx context.Context, name string) (Object, error)
	List(ctx context.Context) ([]string, error)
	Delete(ctx context.Context, name string) error
}

// Object describes a stored object.
type Object struct {
	Size     int64
	Modified time.Time
}

// Remote reaches what is outside the cluster. Only the larger build of the agent has one.
type Remote interface {
	Open(store URL, namespace string) (Backend, error)
	// Download makes file a copy of the object, folder or page at a URL. Upload is the reverse, for a file or a folder of root.
	Download(ctx context.Context, url, file string) error
	Upload(ctx context.Context, root *os.Root, name, url string) error
	// CheckUpload fails if an Upload to the URL would.
	CheckUpload(ctx context.Context, url string) error
	// CountFiles counts the objects beneath a URL.
	CountFiles(ctx context.Context, url string) (int, error)
}

// The names of an archive, and of the marker that says a prune may be deleting it, are its digest and one of these.
const (
	archiveSuffix = ".tar.gz"
	markerSuffix  = ".deleting"
)

// Store is one namespace's archives.
type Store struct {
	Backend
	URL URL
}

// Open returns a namespace's part of a store. It makes no request. claimDir is where a store's claim is mounted.
func Open(url, namespace, claimDir string, remote Remote) (*Store, error) {
	u, err := ParseURL(url)
	s := &Store{URL: u}
	switch {
	case err != nil:
	case u.OnClaim():
		s.Backend = folder(path.Join(claimDir, u.Path, Folder(namespace)))
	case remote == nil:
		err = fmt.Errorf("this build of the agent cannot reach %s; check the setting kfp-transfer-image", u)
	default:
		s.Backend, err = remote.Open(u, namespace)
	}
	return s, err
}

// Folder is where a namespace's archives are, in a store that has folders.
func Folder(namespace string) string { return namespace + "/sha256" }

// Save stores the archive in a local file. It writes it even if it is there already, which replaces a damaged copy and
// restarts a bucket's expiry.
func (s *Store) Save(ctx context.Context, file string) (archive.Reference, error) {
	reference, err := digestOf(file)
	if err != nil {
		return "", err
	}
	const mostTries = 3
	for range mostTries {
		if err := s.Put(ctx, reference.Hex()+archiveSuffix, file); err != nil {
			return "", fmt.Errorf("storing it in %s: %w", s.URL, err)
		}
		// A prune may have judged an older copy to be unused just before that write, and delete the new one. See Prune.
		if err := s.awaitPrune(ctx, reference); err != nil {
			return "", err
		}
		// Any other error means that these credentials may only write.
		if _, err := s.Stat(ctx, reference.Hex()+archiveSuffix); !errors.Is(err, fs.ErrNotExist) {
			return reference, nil
		}
	}
	return "", fmt.Errorf("%s accepts the archive, and then does not have it", s.URL)
}

// Fetch copies an archive to a local file, and checks it against its digest.
func (s *Store) Fetch(ctx context.Context, reference archive.Reference, file string) error {
	const remedy = "upload it again with artifacts put, or resume the run, and its producer runs again"
	name := reference.Hex() + archiveSuffix
	// Read a damaged archive a second time, in case the fault was on the way.
	for range 2 {
		switch err := s.Get(ctx, name, file); {
		case errors.Is(err, fs.ErrNotExist):
			return fmt.Errorf("%s has no %s, so it has expired or was made with another artifactStore; %s", s.URL, reference, remedy)
		case err != nil:
			return fmt.Errorf("reading %s from %s: %w", reference, s.URL, err)
		}
		if found, err := digestOf(file); err != nil || found == reference {
			return err
		}
	}
	// While the damaged copy is there, a resume and the cache would take the producer's work as done.
	if err := s.Delete(ctx, name); err != nil {
		return fmt.Errorf("%s in %s was changed; delete it, and then %s (%w)", name, s.URL, remedy, err)
	}
	return fmt.Errorf("%s in %s was changed, and is now deleted; %s", reference, s.URL, remedy)
}

// Has reports whether an archive is there.
func (s *Store) Has(ctx context.Context, reference archive.Reference) (bool, error) {
	_, err := s.Stat(ctx, reference.Hex()+archiveSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

func digestOf(file string) (archive.Reference, error) {
	content, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer content.Close()
	return archive.Digest(content)
}

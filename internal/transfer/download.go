package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"gocloud.dev/blob"
	"golang.org/x/sync/errgroup"

	"weft.dev/weft/internal/kfp/ir"
	"weft.dev/weft/internal/kfp/protocol"
	"weft.dev/weft/internal/launcher"
)

var errNoObject = errors.New("there is no such object or folder")

// downloadInputs checks the root, and fetches the spilled values and artifacts that a task reads from object storage.
func (s *store) downloadInputs(ctx context.Context) error {
	if s.in.Uploads() {
		if err := s.checkRoot(ctx); err != nil {
			return fmt.Errorf("the task did not start, since its outputs could not be stored under the pipeline root, in %s: %w", s.in.Directory, err)
		}
	}
	if imported := s.in.Import; imported != nil && protocol.IsRemote(imported.URI) {
		return s.download(ctx, imported.URI, s.pod.ArtifactPath(launcher.Imported(*imported)))
	}

	fetched := map[string]bool{}
	fetch := func(uri string) error {
		if !protocol.IsRemote(uri) || fetched[uri] {
			return nil
		}
		fetched[uri] = true
		return s.download(ctx, uri, s.pod.Path(uri))
	}
	inputs, err := s.pod.ReadInputs(s.in.Inputs, fetch)
	if err != nil {
		return err
	}
	for _, name := range ir.SortedKeys(inputs.Artifacts) {
		for _, artifact := range inputs.Artifacts[name] {
			if artifact.InWorkspace() {
				continue
			}
			// An artifact may be metadata alone, as metrics are.
			if err := fetch(artifact.URI); errors.Is(err, errNoObject) {
				log.Printf("input artifact %q has no file at %s", name, artifact.URI)
			} else if err != nil {
				return fmt.Errorf("input artifact %q: %w", name, err)
			}
		}
	}
	return nil
}

func (s *store) download(ctx context.Context, uri, path string) error {
	from, err := locate(uri)
	if err == nil {
		err = s.downloadLocation(ctx, from, filepath.Clean(path))
	}
	if err != nil {
		return fmt.Errorf("downloading %s: %w", uri, err)
	}
	log.Printf("downloaded %s", uri)
	return nil
}

// downloadLocation tries a folder first, since some servers answer for a folder as if it were an empty object.
func (s *store) downloadLocation(ctx context.Context, l location, path string) error {
	prefix := strings.TrimPrefix(l.key+"/", "/")
	objects, listErr := s.list(ctx, l, prefix)
	switch {
	case len(objects) > 0 && listErr == nil:
		return s.downloadFolder(ctx, l, prefix, objects, path)
	case len(objects) > 0, l.key == "":
		return cmp.Or(listErr, errNoObject)
	}
	single, listed := object{key: l.key, size: unknownSize}, false
	if listErr == nil {
		single, listed, listErr = s.lookUp(ctx, l)
	}
	// One may be allowed to read an object, and not to list its bucket.
	if status := statusOf(listErr); listErr != nil && status != http.StatusForbidden && status != http.StatusUnauthorized {
		return listErr
	}
	size, err := s.downloadObject(ctx, l, single, path)
	missing := statusOf(err) == http.StatusNotFound
	switch {
	case listErr != nil && (missing || err == nil && size == 0):
		// It may be a folder.
		return listErr
	case missing && !listed:
		// A proxy in front of a server that restarts says 404 too, so the listing must agree.
		return errNoObject
	}
	return err
}

func (s *store) downloadFolder(ctx context.Context, l location, prefix string, objects []object, dir string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFiles)
	for _, o := range objects {
		group.Go(func() error {
			name := strings.TrimPrefix(o.key, prefix)
			switch {
			case !filepath.IsLocal("./" + name):
				return fmt.Errorf("the key %q leaves its folder", o.key)
			case name == "" || strings.HasSuffix(name, "/"):
				return os.MkdirAll(filepath.Join(dir, name), 0o777)
			}
			_, err := s.downloadObject(ctx, l, o, filepath.Join(dir, name))
			return err
		})
	}
	return group.Wait()
}

func (s *store) downloadObject(ctx context.Context, l location, o object, path string) (size int64, err error) {
	err = s.call(ctx, l, beforeProgram, func(bucket *blob.Bucket) (err error) {
		if size, err = save(ctx, bucket, o.key, path); err == nil && o.size != unknownSize && size != o.size {
			return fmt.Errorf("%q was cut short or replaced: it came with %d bytes, and was listed with %d", o.key, size, o.size)
		}
		return err
	})
	return size, err
}

func save(ctx context.Context, bucket *blob.Bucket, key, path string) (int64, error) {
	content, err := bucket.NewReader(ctx, key, nil)
	if err != nil {
		return 0, err
	}
	defer content.Close()
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return 0, err
	}
	file, err := os.Create(path)
	if err != nil {
		return 0, err
	}
	// The file's own ReadFrom would report a broken connection as a fault of the disk, which is not tried again.
	size, err := io.Copy(struct{ io.Writer }{file}, content)
	return size, errors.Join(err, file.Close())
}

package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gocloud.dev/blob"
	"golang.org/x/sync/errgroup"

	"weft.dev/weft/internal/agent/launcher"
)

var errNoObject = errors.New("there is no such object or folder")

func (s *buckets) download(ctx context.Context, uri, path string) error {
	from, err := parseLocation(uri)
	if err == nil {
		err = s.downloadLocation(ctx, from, filepath.Clean(path))
	}
	if err != nil {
		return fmt.Errorf("downloading %s: %w", uri, err)
	}
	log.Printf("downloaded %s", uri)
	return nil
}

// downloadLocation downloads an object or a folder. It lists the bucket to find out which it is, since some servers answer a GET
// of a folder as if it were an empty object.
func (s *buckets) downloadLocation(ctx context.Context, l location, path string) error {
	prefix := strings.TrimPrefix(l.key+"/", "/")
	objects, err := s.list(ctx, l, prefix)
	switch status := statusOf(err); {
	case len(objects) == 0 && l.key != "" && (status == http.StatusForbidden || status == http.StatusUnauthorized):
		return s.downloadUnlisted(ctx, l, path, err)
	case err != nil:
		return err
	}
	single, listed, err := s.findObject(ctx, l)
	// A bucket policy may allow listing the prefix "data/" but not "data", so ignore a 403 if the folder has objects.
	if err != nil && (len(objects) == 0 || statusOf(err) != http.StatusForbidden) {
		return err
	}
	// Consoles and Hadoop mark a folder with an empty object.
	hasFiles := slices.ContainsFunc(objects, func(o object) bool { return o.key != prefix })
	hasContent := listed && single.size != 0
	switch {
	case hasFiles && hasContent:
		return errors.New("it is both an object and a folder, and one path cannot hold both; rename one of them")
	case len(objects) > 0 && !hasContent:
		return s.downloadFolder(ctx, l, prefix, objects, path)
	case l.key == "":
		return errNoObject
	}
	// While a server restarts, a proxy in front of it may return 404 or a page of its own. Trust the GET only if it agrees with
	// the listing.
	_, err = s.downloadObject(ctx, l, single, path)
	switch {
	case !listed && statusOf(err) == http.StatusNotFound:
		return errNoObject
	case !listed && err == nil:
		return errors.New("the server answers for an object that it does not list")
	}
	return err
}

// downloadUnlisted is for credentials that can read objects but not list the bucket. A 404 or an empty body could then mean that
// the key is a folder, so both return the listing's error.
func (s *buckets) downloadUnlisted(ctx context.Context, l location, path string, listErr error) error {
	size, err := s.downloadObject(ctx, l, object{key: l.key, size: unknownSize}, path)
	if statusOf(err) == http.StatusNotFound || err == nil && size == 0 {
		return listErr
	}
	return err
}

func (s *buckets) downloadFolder(ctx context.Context, l location, prefix string, objects []object, dir string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFiles)
	for _, o := range objects {
		group.Go(func() error {
			name := strings.TrimPrefix(o.key, prefix)
			switch {
			case slices.Contains(strings.Split(name, "/"), ".."):
				return fmt.Errorf(`the key %q has a ".." part, and cannot be a file of its folder`, o.key)
			case name == "" || strings.HasSuffix(name, "/"):
				return os.MkdirAll(filepath.Join(dir, name), 0o777)
			}
			_, err := s.downloadObject(ctx, l, o, filepath.Join(dir, name))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	listed := map[string]bool{}
	for _, o := range objects {
		listed[filepath.Join(dir, strings.TrimPrefix(o.key, prefix))] = true
	}
	return launcher.RemoveFiles(dir, func(path string) bool { return !listed[path] })
}

func (s *buckets) downloadObject(ctx context.Context, l location, o object, path string) (size int64, err error) {
	err = s.withRetries(ctx, l, s.timing.beforeProgram, func(bucket *blob.Bucket) (err error) {
		size, err = save(ctx, bucket, o.key, path)
		if err == nil && o.size != unknownSize && size != o.size {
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
	return saveTo(path, content)
}

func saveTo(path string, content io.Reader) (int64, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return 0, err
	}
	file, err := os.Create(path)
	if err != nil {
		return 0, err
	}
	// Hide the file's ReadFrom. It would wrap a broken connection in a PathError, which counts as a disk error and is not retried.
	size, err := io.Copy(struct{ io.Writer }{file}, content)
	return size, errors.Join(err, file.Close())
}

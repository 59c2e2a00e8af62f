package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"
	"golang.org/x/sync/errgroup"

	"weft.dev/weft/internal/kfp/protocol"
	"weft.dev/weft/internal/launcher"
)

var errNoObject = errors.New("there is no such object or folder")

// Download fetches the spilled values and artifacts that a task reads from object storage.
func Download(ctx context.Context, pod launcher.Pod, secretDir string) error {
	in, err := pod.Instruction()
	if err != nil {
		return err
	}
	s, err := newStore(pod, secretDir)
	if err != nil {
		return err
	}
	defer s.close()
	if in.Import != nil {
		return s.download(ctx, in.Import.URI, pod.ArtifactPath(launcher.Imported(*in.Import)))
	}

	fetched := map[string]bool{}
	fetch := func(uri string) error {
		if !protocol.IsRemote(uri) || fetched[uri] {
			return nil
		}
		fetched[uri] = true
		return s.download(ctx, uri, pod.Path(uri))
	}
	inputs, err := pod.ReadInputs(in.Inputs, fetch)
	if err != nil {
		return err
	}
	for name, artifacts := range inputs.Artifacts {
		for _, artifact := range artifacts {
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
	from, err := s.locate(ctx, uri)
	if err == nil {
		err = from.download(ctx, path)
	}
	if err != nil {
		return fmt.Errorf("downloading %s: %w", uri, err)
	}
	log.Printf("downloaded %s", uri)
	return nil
}

// download tries a folder first, since some servers answer for a folder as if it were an empty object.
func (l location) download(ctx context.Context, path string) error {
	prefix := strings.TrimPrefix(l.key+"/", "/")
	names, listErr := list(ctx, l.bucket, prefix)
	if len(names) > 0 {
		return l.downloadFolder(ctx, prefix, names, path)
	}
	// One may be allowed to read an object, and not to list its bucket.
	err := errNoObject
	if l.key != "" {
		err = downloadObject(ctx, l.bucket, l.key, path)
	}
	if errors.Is(err, errNoObject) && listErr != nil {
		return listErr
	}
	return err
}

// list names all that is under a prefix, or nothing if it fails.
func list(ctx context.Context, bucket *blob.Bucket, prefix string) ([]string, error) {
	var names []string
	for objects := bucket.List(&blob.ListOptions{Prefix: prefix}); ; {
		object, err := objects.Next(ctx)
		if errors.Is(err, io.EOF) {
			return names, nil
		}
		if err != nil {
			return nil, err
		}
		names = append(names, strings.TrimPrefix(object.Key, prefix))
	}
}

func (l location) downloadFolder(ctx context.Context, prefix string, names []string, dir string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFiles)
	for _, name := range names {
		group.Go(func() error {
			switch {
			case !filepath.IsLocal("./" + name):
				return fmt.Errorf("the key %q leaves its folder", prefix+name)
			case name == "" || strings.HasSuffix(name, "/"):
				return os.MkdirAll(filepath.Join(dir, name), 0o777)
			}
			err := downloadObject(ctx, l.bucket, prefix+name, filepath.Join(dir, name))
			if errors.Is(err, errNoObject) {
				return fmt.Errorf("%s was deleted during the download", name)
			}
			return err
		})
	}
	return group.Wait()
}

func downloadObject(ctx context.Context, bucket *blob.Bucket, key, path string) error {
	object, err := bucket.NewReader(ctx, key, nil)
	if gcerrors.Code(err) == gcerrors.NotFound {
		return errNoObject
	}
	if err != nil {
		return err
	}
	defer object.Close()
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, object)
	return errors.Join(err, file.Close())
}

package transfer

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"log"
	"mime"
	"os"
	"path"

	"gocloud.dev/blob"
	"golang.org/x/sync/errgroup"

	"weft.dev/weft/internal/launcher"
)

// Upload sends what the launcher listed to object storage.
func Upload(ctx context.Context, pod launcher.Pod, secretDir string) error {
	uris, err := pod.Uploads()
	if err != nil {
		return err
	}
	s, err := newStore(pod, secretDir)
	if err != nil {
		return err
	}
	defer s.close()
	for _, uri := range uris {
		if err := s.upload(ctx, uri); err != nil {
			return fmt.Errorf("uploading %s: %w", uri, err)
		}
		log.Printf("uploaded %s", uri)
	}
	return nil
}

func (s *store) upload(ctx context.Context, uri string) error {
	to, err := s.locate(ctx, uri)
	if err != nil {
		return err
	}
	// The user's program made these files. No link of its making may lead to the Secret, which only this step has.
	root, err := os.OpenRoot(s.pod.Path(to.scheme + "://"))
	if err != nil {
		return err
	}
	defer root.Close()
	files, err := fs.Sub(root.FS(), to.bucketName)
	if err != nil {
		return err
	}
	keys, err := filesUnder(files, cmp.Or(to.key, "."))
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFiles)
	for _, key := range keys {
		group.Go(func() error { return uploadFile(ctx, to.bucket, files, key) })
	}
	return group.Wait()
}

// filesUnder follows links, which fs.WalkDir does not.
func filesUnder(files fs.FS, name string) ([]string, error) {
	info, err := fs.Stat(files, name)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w (a link must be relative, and lead to another artifact)", err)
	case info.Mode().IsRegular():
		return []string{name}, nil
	case !info.IsDir():
		return nil, fmt.Errorf("%s is neither a file nor a folder", name)
	}
	entries, err := fs.ReadDir(files, name)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		under, err := filesUnder(files, path.Join(name, entry.Name()))
		if err != nil {
			return nil, err
		}
		names = append(names, under...)
	}
	return names, nil
}

func uploadFile(ctx context.Context, bucket *blob.Bucket, files fs.FS, key string) error {
	file, err := files.Open(key)
	if err != nil {
		return err
	}
	defer file.Close()
	contentType := cmp.Or(mime.TypeByExtension(path.Ext(key)), "application/octet-stream")
	return bucket.Upload(ctx, key, file, &blob.WriterOptions{ContentType: contentType})
}

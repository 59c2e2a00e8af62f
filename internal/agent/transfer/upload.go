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
	"strings"

	"gocloud.dev/blob"
	"golang.org/x/sync/errgroup"

	"weft.dev/weft/internal/agent/protocol"
)

// checkRoot writes an object, since nothing less proves that an upload will be allowed. It saves the work of a long program.
func (s *store) checkRoot(ctx context.Context) error {
	probe, err := locate(protocol.Join(s.in.Base(), ".write-check"))
	if err != nil {
		return err
	}
	return s.call(ctx, probe, s.pace.beforeProgram, func(bucket *blob.Bucket) error {
		err := bucket.Upload(ctx, probe.key, strings.NewReader("weft\n"), &blob.WriterOptions{ContentType: "text/plain"})
		if err == nil {
			_ = bucket.Delete(ctx, probe.key) // a task needs no right to delete
		}
		return err
	})
}

// uploadOutputs sends what the launcher listed to object storage.
func (s *store) uploadOutputs(ctx context.Context) error {
	uris, err := s.pod.Uploads()
	if err != nil {
		return err
	}
	for _, uri := range uris {
		if err := s.upload(ctx, uri); err != nil {
			return fmt.Errorf("uploading %s: %w", uri, err)
		}
		log.Printf("uploaded %s", uri)
	}
	return nil
}

func (s *store) upload(ctx context.Context, uri string) error {
	to, err := locate(uri)
	if err != nil {
		return err
	}
	// The user's program made these files. No link of its making may lead to the Secret, which only this step has.
	root, err := os.OpenRoot(s.pod.Path(to.scheme + "://"))
	if err != nil {
		return err
	}
	defer root.Close()
	files, err := fs.Sub(root.FS(), to.bucket)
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
		group.Go(func() error {
			return s.call(ctx, to, s.pace.afterProgram, func(bucket *blob.Bucket) error { return s.uploadFile(ctx, bucket, files, key) })
		})
	}
	return group.Wait()
}

// filesUnder meets no link, unless a sidecar made one after the launcher had replaced them.
func filesUnder(files fs.FS, root string) ([]string, error) {
	var names []string
	err := fs.WalkDir(files, root, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil, entry.IsDir():
			return err
		case !entry.Type().IsRegular():
			return fmt.Errorf("%s is neither a file nor a folder", name)
		}
		names = append(names, name)
		return nil
	})
	return names, err
}

func (s *store) uploadFile(ctx context.Context, bucket *blob.Bucket, files fs.FS, key string) error {
	file, err := files.Open(key)
	if err != nil {
		return err
	}
	defer file.Close()
	contentType := cmp.Or(mime.TypeByExtension(path.Ext(key)), "application/octet-stream")
	return bucket.Upload(ctx, key, file, &blob.WriterOptions{ContentType: contentType, BeforeWrite: s.pace.limitChunk})
}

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

// checkRoot writes a test object before the program runs, since only a write proves that uploads are allowed. Otherwise a long
// program could finish and then lose its outputs.
func (s *store) checkRoot(ctx context.Context) error {
	probe, err := parseLocation(protocol.Join(s.in.Base(), ".write-check"))
	if err != nil {
		return err
	}
	return s.withRetries(ctx, probe, s.timing.beforeProgram, func(bucket *blob.Bucket) error {
		err := bucket.Upload(ctx, probe.key, strings.NewReader("weft\n"), &blob.WriterOptions{ContentType: "text/plain"})
		if err == nil {
			_ = bucket.Delete(ctx, probe.key) // best effort: a task does not need permission to delete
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
	to, err := parseLocation(uri)
	if err != nil {
		return err
	}
	// The user's program created these files, and this step mounts the Secret. os.Root keeps a symlink from pointing at the Secret
	// and getting it uploaded.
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
			return s.withRetries(ctx, to, s.timing.afterProgram, func(bucket *blob.Bucket) error { return s.uploadFile(ctx, bucket, files, key) })
		})
	}
	return group.Wait()
}

// filesUnder lists the regular files under root, and fails on anything else. The launcher has replaced all symlinks, but a sidecar
// could have made one since.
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
	return bucket.Upload(ctx, key, file, &blob.WriterOptions{ContentType: contentType, BeforeWrite: s.timing.setChunkRetryDeadline})
}

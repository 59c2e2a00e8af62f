package transfer

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"mime"
	"path"
	"strings"

	"gocloud.dev/blob"
	"golang.org/x/sync/errgroup"

	"weft.dev/weft/internal/agent/protocol"
)

// checkWritable writes a test object in a folder, since only a write proves that uploads are allowed. Otherwise a long
// program could finish and then lose its outputs.
func (s *buckets) checkWritable(ctx context.Context, folder string) error {
	probe, err := parseLocation(protocol.Join(folder, ".write-check"))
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

// uploadTree sends the file or folder at name to a location.
func (s *buckets) uploadTree(ctx context.Context, files fs.FS, name string, to location) error {
	names, err := filesUnder(files, name)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFiles)
	for _, file := range names {
		key := strings.TrimPrefix(to.key+strings.TrimPrefix(file, name), "/")
		group.Go(func() error {
			return s.withRetries(ctx, to, s.timing.afterProgram, func(bucket *blob.Bucket) error { return s.uploadFile(ctx, bucket, files, file, key) })
		})
	}
	return group.Wait()
}

// filesUnder lists the regular files under root, and fails on anything else. A bucket has no symbolic links.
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

func (s *buckets) uploadFile(ctx context.Context, bucket *blob.Bucket, files fs.FS, name, key string) error {
	file, err := files.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	// S3 takes 10,000 parts, and gocloud hides the file's size from the SDK, which would use parts of 5 MiB.
	const smallestPart, mostParts = 8 << 20, 9000
	return bucket.Upload(ctx, key, file, &blob.WriterOptions{
		ContentType: cmp.Or(mime.TypeByExtension(path.Ext(key)), "application/octet-stream"), BeforeWrite: s.timing.setChunkRetryDeadline,
		BufferSize: int(max(smallestPart, info.Size()/mostParts)), MaxConcurrency: 2,
	})
}

package transfer

import (
	"context"
	"fmt"

	"cloud.google.com/go/storage"
	"gocloud.dev/blob"
)

const (
	pageSize    = 1000
	unknownSize = -1
)

// object is a key, and the number of bytes that its download must have.
type object struct {
	key  string
	size int64
}

// list returns the objects under a prefix. On an error, it also returns those listed so far. It reads pages because gocloud's
// iterator ends with io.EOF, which cannot be told from the error of a closed connection.
func (s *buckets) list(ctx context.Context, l location, prefix string) ([]object, error) {
	var objects []object
	for token := blob.FirstPageToken; len(token) > 0; {
		page, next, err := s.listPage(ctx, l, prefix, token, pageSize)
		if err != nil {
			return objects, err
		}
		objects, token = append(objects, page...), next
	}
	return objects, nil
}

// findObject finds the location's own object, which is the first of those that start with its key.
func (s *buckets) findObject(ctx context.Context, l location) (found object, listed bool, err error) {
	if l.key == "" {
		return object{}, false, nil
	}
	page, _, err := s.listPage(ctx, l, l.key, blob.FirstPageToken, 1)
	if len(page) > 0 && page[0].key == l.key {
		return page[0], true, nil
	}
	return object{key: l.key, size: unknownSize}, false, err
}

func (s *buckets) listPage(ctx context.Context, l location, prefix string, token []byte, size int) (objects []object, next []byte, err error) {
	var page []*blob.ListObject
	err = s.withRetries(ctx, l, s.timing.beforeProgram, func(bucket *blob.Bucket) (err error) {
		if page, next, err = bucket.ListPage(ctx, token, size, &blob.ListOptions{Prefix: prefix}); err != nil {
			return fmt.Errorf("listing %q: %w", prefix, err)
		}
		return nil
	})
	for _, listed := range page {
		// GCS lists a gzip-encoded object's stored size, but decompresses it during the download.
		var attributes storage.ObjectAttrs
		isGCS := listed.As(&attributes)
		if isGCS && attributes.ContentEncoding == "gzip" {
			listed.Size = unknownSize
		}
		objects = append(objects, object{key: listed.Key, size: listed.Size})
	}
	return objects, next, err
}

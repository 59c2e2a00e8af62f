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

// list gives all that is under a prefix. With an error, it gives what came before that.
// It reads pages, since gocloud's iterator ends with io.EOF, which is also what a closed connection gives.
func (s *store) list(ctx context.Context, l location, prefix string) ([]object, error) {
	var objects []object
	for token := blob.FirstPageToken; len(token) > 0; {
		page, next, err := s.page(ctx, l, prefix, token, pageSize)
		if err != nil {
			return objects, err
		}
		objects, token = append(objects, page...), next
	}
	return objects, nil
}

// lookUp finds the location's own object, which is the first of those that start with its key.
func (s *store) lookUp(ctx context.Context, l location) (found object, listed bool, err error) {
	if l.key == "" {
		return object{}, false, nil
	}
	page, _, err := s.page(ctx, l, l.key, blob.FirstPageToken, 1)
	if len(page) > 0 && page[0].key == l.key {
		return page[0], true, nil
	}
	return object{key: l.key, size: unknownSize}, false, err
}

func (s *store) page(ctx context.Context, l location, prefix string, token []byte, size int) (objects []object, next []byte, err error) {
	var page []*blob.ListObject
	err = s.call(ctx, l, s.pace.beforeProgram, func(bucket *blob.Bucket) (err error) {
		if page, next, err = bucket.ListPage(ctx, token, size, &blob.ListOptions{Prefix: prefix}); err != nil {
			return fmt.Errorf("listing %q: %w", prefix, err)
		}
		return nil
	})
	for _, listed := range page {
		// Google lists the size that it stores, and unpacks on the way.
		if attributes := (storage.ObjectAttrs{}); listed.As(&attributes) && attributes.ContentEncoding == "gzip" {
			listed.Size = unknownSize
		}
		objects = append(objects, object{key: listed.Key, size: listed.Size})
	}
	return objects, next, err
}

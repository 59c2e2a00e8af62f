package transfer

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"gocloud.dev/blob"

	"weft.dev/weft/internal/launcher"
)

// parallelFiles is how many files of one artifact move at a time.
const parallelFiles = 8

var openers = map[string]func(context.Context, secret, string) (*blob.Bucket, error){
	"gs": openGCS, "minio": openMinIO, "s3": openS3,
}

// store is the buckets that one step has opened.
type store struct {
	pod     launcher.Pod
	secret  secret
	buckets map[string]*blob.Bucket
}

func newStore(pod launcher.Pod, secretDir string) (*store, error) {
	s, err := readSecret(secretDir)
	return &store{pod: pod, secret: s, buckets: map[string]*blob.Bucket{}}, err
}

// location is an object, or a folder of them. An empty key is the whole bucket.
type location struct {
	scheme, bucketName, key string
	bucket                  *blob.Bucket
}

func (s *store) locate(ctx context.Context, uri string) (location, error) {
	scheme, path, _ := strings.Cut(uri, "://")
	path = strings.TrimSuffix(path, "/")
	if openers[scheme] == nil || !fs.ValidPath(path) || path == "." {
		return location{}, errors.New(`the URI must be s3://, minio:// or gs://, a bucket, and a key with no empty, "." or ".." part`)
	}
	name, key, _ := strings.Cut(path, "/")
	id := scheme + "://" + name
	if s.buckets[id] == nil {
		bucket, err := openers[scheme](ctx, s.secret, name)
		if err != nil {
			return location{}, err
		}
		s.buckets[id] = bucket
	}
	return location{scheme: scheme, bucketName: name, key: key, bucket: s.buckets[id]}, nil
}

func (s *store) close() {
	for _, bucket := range s.buckets {
		_ = bucket.Close() // every reader and writer has already reported its own end
	}
}

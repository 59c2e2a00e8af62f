package transfer

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"strings"
	"sync"

	"gocloud.dev/blob"

	"weft.dev/weft/internal/agent/protocol"
)

// parallelFiles is how many files of one artifact move at a time.
const parallelFiles = 8

// bucketConfig has everything needed to open a bucket.
type bucketConfig struct {
	secret
	scheme, bucket string
	pathStyle      *bool
	timing         timing
}

var openers = map[string]func(context.Context, bucketConfig) (*blob.Bucket, error){"gs": openGCS, "minio": openMinIO, "s3": openS3}

// buckets opens buckets, and keeps them for one step.
type buckets struct {
	secretDir string
	timing    timing
	// connection applies to the bucket of the URI root.
	root       string
	connection protocol.Connection

	mutex  sync.Mutex
	opened map[bucketConfig]*blob.Bucket
}

func newBuckets(secretDir, root string, connection protocol.Connection, t timing) *buckets {
	return &buckets{secretDir: secretDir, timing: t, root: root, connection: connection, opened: map[bucketConfig]*blob.Bucket{}}
}

// location is an object, or a folder of them. An empty key is the whole bucket.
type location struct{ scheme, bucket, key string }

func parseLocation(uri string) (location, error) {
	scheme, path, _ := strings.Cut(uri, "://")
	path = strings.TrimSuffix(path, "/")
	if openers[scheme] == nil || !fs.ValidPath(path) || path == "." {
		return location{}, errors.New(`the URI must be s3://, minio:// or gs://, a bucket, and a key with no empty, "." or ".." part`)
	}
	bucket, key, _ := strings.Cut(path, "/")
	return location{scheme: scheme, bucket: bucket, key: key}, nil
}

// open returns a location's bucket. It reads the Secret on every call, since a key may expire during a long transfer and the
// kubelet updates the mounted files.
func (s *buckets) open(ctx context.Context, l location) (*blob.Bucket, error) {
	keys, err := readSecret(s.secretDir, l.bucket)
	if err != nil {
		return nil, err
	}
	config := bucketConfig{secret: keys, scheme: l.scheme, bucket: l.bucket, timing: s.timing}
	if root := s.connection; strings.HasPrefix(s.root+"/", l.scheme+"://"+l.bucket+"/") {
		config.endpoint, config.region, config.pathStyle = cmp.Or(root.Endpoint, config.endpoint), cmp.Or(root.Region, config.region), root.PathStyle
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.opened[config] == nil {
		// The bucket keeps this context to renew its token, long after this call has returned.
		bucket, err := openers[l.scheme](context.WithoutCancel(ctx), config)
		if err != nil {
			return nil, err
		}
		s.opened[config] = bucket
	}
	return s.opened[config], nil
}

func (s *buckets) close() {
	for _, bucket := range s.opened {
		_ = bucket.Close() // every reader and writer has already reported its errors
	}
}

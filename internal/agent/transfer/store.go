package transfer

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"strings"
	"sync"

	"gocloud.dev/blob"

	"weft.dev/weft/internal/agent/launcher"
	"weft.dev/weft/internal/agent/protocol"
)

// parallelFiles is how many files of one artifact move at a time.
const parallelFiles = 8

// access is all that it takes to open a bucket.
type access struct {
	secret
	scheme, bucket string
	pathStyle      *bool
	pace           pace
}

var openers = map[string]func(context.Context, access) (*blob.Bucket, error){"gs": openGCS, "minio": openMinIO, "s3": openS3}

// store is the buckets that one step has opened.
type store struct {
	pod       launcher.Pod
	in        protocol.Instruction
	secretDir string
	pace      pace

	mutex   sync.Mutex
	buckets map[access]*blob.Bucket
}

func newStore(pod launcher.Pod, secretDir string, p pace) (*store, error) {
	in, err := pod.Instruction()
	return &store{pod: pod, in: in, secretDir: secretDir, pace: p, buckets: map[access]*blob.Bucket{}}, err
}

// location is an object, or a folder of them. An empty key is the whole bucket.
type location struct{ scheme, bucket, key string }

func locate(uri string) (location, error) {
	scheme, path, _ := strings.Cut(uri, "://")
	path = strings.TrimSuffix(path, "/")
	if openers[scheme] == nil || !fs.ValidPath(path) || path == "." {
		return location{}, errors.New(`the URI must be s3://, minio:// or gs://, a bucket, and a key with no empty, "." or ".." part`)
	}
	bucket, key, _ := strings.Cut(path, "/")
	return location{scheme: scheme, bucket: bucket, key: key}, nil
}

// open reads the Secret each time, since the kubelet renews it, and a key may expire during a long transfer.
func (s *store) open(ctx context.Context, l location) (*blob.Bucket, error) {
	keys, err := readSecret(s.secretDir)
	if err != nil {
		return nil, err
	}
	a := access{secret: keys, scheme: l.scheme, bucket: l.bucket, pace: s.pace}
	if root := s.in.Connection; strings.HasPrefix(s.in.Directory, l.scheme+"://"+l.bucket+"/") {
		a.endpoint, a.region, a.pathStyle = cmp.Or(root.Endpoint, a.endpoint), cmp.Or(root.Region, a.region), root.PathStyle
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.buckets[a] == nil {
		// The bucket renews its token long after this call has ended.
		bucket, err := openers[l.scheme](context.WithoutCancel(ctx), a)
		if err != nil {
			return nil, err
		}
		s.buckets[a] = bucket
	}
	return s.buckets[a], nil
}

func (s *store) close() {
	for _, bucket := range s.buckets {
		_ = bucket.Close() // every reader and writer has already reported its own end
	}
}

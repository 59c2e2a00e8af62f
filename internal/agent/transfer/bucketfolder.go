package transfer

import (
	"context"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"gocloud.dev/blob"

	"weft.dev/weft/internal/agent/artifactstore"
)

// bucketFolder is the artifactstore.Backend of a store in a bucket.
type bucketFolder struct {
	*buckets
	location
}

func (f bucketFolder) keyOf(name string) string { return f.key + "/" + name }

func (f bucketFolder) CheckWritable(ctx context.Context) error {
	return f.checkWritable(ctx, f.scheme+"://"+f.bucket+"/"+f.key)
}

func (f bucketFolder) Put(ctx context.Context, name, file string) error {
	return f.withRetries(ctx, f.location, f.timing.afterProgram, func(bucket *blob.Bucket) error {
		return f.uploadFile(ctx, bucket, os.DirFS(filepath.Dir(file)), filepath.Base(file), f.keyOf(name))
	})
}

// Get compares sizes, so that an answer which was cut short is retried. A digest that differs would delete the archive.
func (f bucketFolder) Get(ctx context.Context, name, file string) error {
	stored, err := f.Stat(ctx, name)
	if err == nil {
		_, err = f.downloadObject(ctx, f.location, object{key: f.keyOf(name), size: stored.Size}, file)
	}
	return orNotExist(err)
}

func (f bucketFolder) Stat(ctx context.Context, name string) (stored artifactstore.Object, _ error) {
	err := f.withRetries(ctx, f.location, f.timing.beforeProgram, func(bucket *blob.Bucket) error {
		attributes, err := bucket.Attributes(ctx, f.keyOf(name))
		if err == nil {
			stored = artifactstore.Object{Size: attributes.Size, Modified: attributes.ModTime}
		}
		return err
	})
	return stored, orNotExist(err)
}

func (f bucketFolder) List(ctx context.Context) (names []string, _ error) {
	objects, err := f.list(ctx, f.location, f.keyOf(""))
	for _, listed := range objects {
		names = append(names, strings.TrimPrefix(listed.key, f.keyOf("")))
	}
	return names, err
}

func (f bucketFolder) Delete(ctx context.Context, name string) error {
	err := f.withRetries(ctx, f.location, f.timing.beforeProgram, func(bucket *blob.Bucket) error { return bucket.Delete(ctx, f.keyOf(name)) })
	if statusOf(err) == http.StatusNotFound {
		return nil // an earlier try did it
	}
	return err
}

func orNotExist(err error) error {
	if statusOf(err) == http.StatusNotFound {
		return fs.ErrNotExist
	}
	return err
}

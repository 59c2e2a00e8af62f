package transfer

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	registry "github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"weft.dev/weft/internal/agent/artifactstore"
)

const (
	configMediaType   = "application/vnd.weft.artifact.v1+json"
	createdAnnotation = "org.opencontainers.image.created"
	titleAnnotation   = "org.opencontainers.image.title"
)

// repository is the artifactstore.Backend of a store in an OCI registry. An object is a tag whose manifest has one layer.
// Many registries have no nested repositories, so the namespace is a part of the tag.
type repository struct {
	name.Repository
	host, tagPrefix, secretDir string
	timing                     timing
	transport                  *http.Transport
}

func newRepository(store artifactstore.URL, namespace, secretDir string, t timing) (*repository, error) {
	// A tag has 128 characters, of which a name takes up to 73.
	const longestNamespace = 50
	if len(namespace) > longestNamespace {
		namespace = fmt.Sprintf("%.33s.%.8x", namespace, sha256.Sum256([]byte(namespace)))
	}
	var options []name.Option
	if store.PlainHTTP {
		options = append(options, name.Insecure)
	}
	host, err := name.NewRegistry(store.Host, options...)
	if err != nil {
		return nil, err
	}
	// The Secret's plain ca.crt is for the S3 server, and would replace the public certificates.
	keys, err := readKeys(secretDir, keyPrefix(store.Host))
	if err != nil {
		return nil, err
	}
	configure, err := t.transportOptions(keys.certificates)
	if err != nil {
		return nil, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	configure(transport)
	return &repository{Repository: host.Repo(store.Path), tagPrefix: namespace + "_", secretDir: secretDir, host: store.Host, timing: t, transport: transport}, nil
}

// call makes a request with retries. It reads the Secret each time, since a token may be renewed meanwhile.
func (r *repository) call(ctx context.Context, p retryPolicy, do func(authn.Authenticator, []registry.Option) error) error {
	return r.timing.retry(ctx, p, func() error {
		keys, err := readKeys(r.secretDir, keyPrefix(r.host))
		if err != nil {
			return configError{err}
		}
		auth := authn.Anonymous
		if keys.username != "" {
			auth = &authn.Basic{Username: keys.username, Password: keys.password}
		}
		err = do(auth, []registry.Option{
			registry.WithContext(ctx), registry.WithAuth(auth), registry.WithTransport(r.transport), registry.WithRetryBackoff(registry.Backoff{Steps: 1}),
		})
		if status := statusOf(err); status == http.StatusUnauthorized || status == http.StatusForbidden {
			return fmt.Errorf("%w; check the keys %susername and %[2]spassword of the storage Secret", err, keyPrefix(r.host))
		}
		return err
	})
}

// fixedKeychain has the same credentials for any registry.
type fixedKeychain struct{ authn.Authenticator }

func (k fixedKeychain) Resolve(authn.Resource) (authn.Authenticator, error) {
	return k.Authenticator, nil
}

func (r *repository) CheckWritable(ctx context.Context) error {
	return r.call(ctx, r.timing.beforeProgram, func(auth authn.Authenticator, _ []registry.Option) error {
		return registry.CheckPushPermission(r.Tag("check"), fixedKeychain{auth}, r.transport)
	})
}

func (r *repository) Put(ctx context.Context, object, file string) error {
	content, err := newFileLayer(file)
	if err != nil {
		return err
	}
	config := static.NewLayer([]byte("{}"), configMediaType)
	configDigest, _ := config.Digest() // a static layer does not fail
	// A registry does not say when a tag was written, so the manifest does. Its title keeps two tags from sharing it.
	manifest, err := json.Marshal(v1.Manifest{
		SchemaVersion: 2, MediaType: types.OCIManifestSchema1,
		Config:      v1.Descriptor{MediaType: configMediaType, Size: 2, Digest: configDigest},
		Layers:      []v1.Descriptor{{MediaType: types.OCILayer, Size: content.size, Digest: content.digest}},
		Annotations: map[string]string{createdAnnotation: time.Now().UTC().Format(time.RFC3339Nano), titleAnnotation: r.tagPrefix + object},
	})
	if err != nil {
		return err
	}
	tag := r.Tag(r.tagPrefix + object)
	return r.call(ctx, r.timing.afterProgram, func(_ authn.Authenticator, options []registry.Option) error {
		replaced, _ := registry.Head(tag, options...) // usually there is none
		for _, layer := range []v1.Layer{config, content} {
			if err := registry.WriteLayer(r.Repository, layer, options...); err != nil {
				return err
			}
		}
		if err := registry.Put(tag, rawManifest(manifest), options...); err != nil {
			return err
		}
		// The manifest that lost its tag would keep the layer from the registry's garbage collection for ever.
		if own, _, _ := v1.SHA256(bytes.NewReader(manifest)); replaced != nil && replaced.Digest != own {
			_ = registry.Delete(r.Digest(replaced.Digest.String()), options...) // a task needs no right to delete
		}
		return nil
	})
}

func (r *repository) manifest(object string, options []registry.Option) (*v1.Manifest, error) {
	found, err := registry.Get(r.Tag(r.tagPrefix+object), options...)
	if err != nil {
		return nil, err
	}
	manifest, err := v1.ParseManifest(bytes.NewReader(found.Manifest))
	if err == nil && (manifest.Config.MediaType != configMediaType || len(manifest.Layers) != 1) {
		err = configError{fmt.Errorf("the tag %s%s is not an artifact of Weft's; delete it", r.tagPrefix, object)}
	}
	return manifest, err
}

func (r *repository) Get(ctx context.Context, object, file string) error {
	return orNotExist(r.call(ctx, r.timing.beforeProgram, func(_ authn.Authenticator, options []registry.Option) error {
		manifest, err := r.manifest(object, options)
		if err != nil {
			return err
		}
		layer, err := registry.Layer(r.Digest(manifest.Layers[0].Digest.String()), options...)
		if err != nil {
			return err
		}
		content, err := layer.Compressed()
		if err != nil {
			return err
		}
		defer content.Close()
		_, err = saveTo(file, content)
		return err
	}))
}

func (r *repository) Stat(ctx context.Context, object string) (stored artifactstore.Object, _ error) {
	err := r.call(ctx, r.timing.beforeProgram, func(_ authn.Authenticator, options []registry.Option) error {
		manifest, err := r.manifest(object, options)
		if err != nil {
			return err
		}
		// A registry's own clean-up can take the layer and leave the manifest.
		layer, err := registry.Layer(r.Digest(manifest.Layers[0].Digest.String()), options...)
		if err == nil {
			stored.Size, err = layer.Size()
		}
		if err == nil {
			stored.Modified, err = time.Parse(time.RFC3339Nano, manifest.Annotations[createdAnnotation])
		}
		return err
	})
	return stored, orNotExist(err)
}

func (r *repository) List(ctx context.Context) (objects []string, _ error) {
	var tags []string
	err := r.call(ctx, r.timing.beforeProgram, func(_ authn.Authenticator, options []registry.Option) (err error) {
		tags, err = registry.List(r.Repository, options...)
		return err
	})
	if statusOf(err) == http.StatusNotFound {
		return nil, nil // the first push creates the repository
	}
	for _, tag := range tags {
		if object, ours := strings.CutPrefix(tag, r.tagPrefix); ours {
			objects = append(objects, object)
		}
	}
	return objects, err
}

// Delete removes the tag and its manifest. Some registries can delete only the one, and some only the other.
func (r *repository) Delete(ctx context.Context, object string) error {
	tag := r.Tag(r.tagPrefix + object)
	err := r.call(ctx, r.timing.beforeProgram, func(_ authn.Authenticator, options []registry.Option) error {
		found, err := registry.Head(tag, options...)
		if err != nil {
			return err
		}
		byTag, byDigest := registry.Delete(tag, options...), registry.Delete(r.Digest(found.Digest.String()), options...)
		if byTag == nil {
			return nil
		}
		return byDigest
	})
	if statusOf(err) == http.StatusNotFound {
		return nil
	}
	return err
}

// rawManifest implements registry.Taggable.
type rawManifest []byte

func (m rawManifest) RawManifest() ([]byte, error)        { return m, nil }
func (m rawManifest) MediaType() (types.MediaType, error) { return types.OCIManifestSchema1, nil }

// fileLayer is a local file as a layer. tarball.LayerFromFile would inflate all of it first, for a digest that no one reads.
type fileLayer struct {
	file   string
	digest v1.Hash
	size   int64
}

func newFileLayer(file string) (fileLayer, error) {
	content, err := os.Open(file)
	if err != nil {
		return fileLayer{}, err
	}
	defer content.Close()
	digest, size, err := v1.SHA256(content)
	return fileLayer{file, digest, size}, err
}

func (l fileLayer) Digest() (v1.Hash, error)             { return l.digest, nil }
func (l fileLayer) DiffID() (v1.Hash, error)             { return l.digest, nil }
func (l fileLayer) Compressed() (io.ReadCloser, error)   { return os.Open(l.file) }
func (l fileLayer) Uncompressed() (io.ReadCloser, error) { return os.Open(l.file) }
func (l fileLayer) Size() (int64, error)                 { return l.size, nil }
func (fileLayer) MediaType() (types.MediaType, error)    { return types.OCILayer, nil }

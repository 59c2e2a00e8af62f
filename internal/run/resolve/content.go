package resolve

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/fingerprint"
)

func readConfigMapDigest(ctx context.Context, call Call, read compile.ConfigMapKeys) (compile.Digest, error) {
	var found corev1.ConfigMap
	switch err := call.ReadIfPresent(ctx, "configmaps", call.Run.Namespace, read.Name, &found); {
	case call.isUnreadable(err):
		return compile.Digest{Unreadable: true}, nil
	case err != nil || found.Name == "":
		return compile.Digest{}, err
	}
	content := map[string][]byte{}
	maps.Copy(content, found.BinaryData)
	for key, text := range found.Data {
		content[key] = []byte(text)
	}
	maps.DeleteFunc(content, func(key string, _ []byte) bool { return len(read.Keys) > 0 && !slices.Contains(read.Keys, key) })
	return compile.Digest{Digest: fingerprint.Hash(content)}, nil
}

func readConfigMapValue(ctx context.Context, call Call, read compile.ConfigMapKeys) (string, error) {
	var found corev1.ConfigMap
	if err := call.ReadIfPresent(ctx, "configmaps", call.Run.Namespace, read.Name, &found); err != nil {
		return "", err
	}
	switch value, has := found.Data[read.Keys[0]]; {
	case found.Name == "":
		return "", apierrors.NewNotFound(corev1.Resource("configmaps"), read.Name)
	case !has:
		return "", apierrors.NewBadRequest(fmt.Sprintf("it has no key %q; add it, or pass the param", read.Keys[0]))
	default:
		return value, nil
	}
}

// digestTimeout is short, as all that depends on the answer is a cache hit.
const digestTimeout = 3 * time.Second

func readImageDigest(ctx context.Context, call Call, image compile.Image) (compile.Digest, error) {
	// A task may just have pushed the tag, so the key keeps this request from getting the answer to an earlier one.
	key := string(call.Run.UID) + " " + call.After + " " + compile.ImageDigestLookup.Name.Format(image)
	digest, err := inBackground(ctx, key, func(ctx context.Context) (compile.Digest, error) {
		digest, err := call.head(ctx, call.Run.Namespace, image)
		if err != nil {
			logging.FromContext(ctx).Infow("An image's digest is unknown, so the cache misses", zap.String("image", image.Reference), zap.String("error", withoutBody(err)))
		}
		return compile.Digest{Digest: digest, Unreadable: err != nil}, nil
	})
	if errors.Is(err, errNoAnswerYet) {
		err = &NotYetError{Note: "waiting for the digest of image " + image.Reference}
	}
	return digest, err
}

func (r Resolver) head(ctx context.Context, namespace string, image compile.Image) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, digestTimeout)
	defer cancel()
	reference, err := name.ParseReference(image.Reference)
	if err != nil {
		return "", err
	}
	credentials, err := r.credentials(ctx, namespace, image, reference.Context())
	// The core install may not read Secrets, and a public image needs none.
	if err != nil && !apierrors.IsForbidden(err) {
		return "", err
	}
	var refusals error
	for _, credential := range append(credentials, authn.Anonymous) {
		found, err := remote.Head(reference, remote.WithContext(ctx), remote.WithAuth(credential), remote.WithRetryStatusCodes())
		if err == nil {
			return found.Digest.String(), nil
		}
		refusals = errors.Join(refusals, err)
	}
	return "", refusals
}

package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	goruntime "runtime"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	keychain "github.com/google/go-containerregistry/pkg/authn/kubernetes"
	"github.com/google/go-containerregistry/pkg/name"
	registryv1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"weft.dev/weft/internal/compile"
)

// registryTimeout bounds one look-up.
const registryTimeout = 10 * time.Second

// maxConfigBytes bounds the memory that a registry can make the controller use.
const maxConfigBytes = 4 << 20

// readImageConfig tries each credential in turn, as the kubelet would to pull the image.
func readImageConfig(ctx context.Context, call Call, image compile.Image) (compile.ImageAnswer, error) {
	reference, err := name.ParseReference(image.Reference)
	if err != nil {
		return compile.ImageAnswer{}, apierrors.NewBadRequest(err.Error())
	}
	credentials, err := call.credentials(ctx, call.Run.Namespace, image, reference.Context())
	if err != nil {
		return compile.ImageAnswer{}, err
	}
	return inBackground(ctx, call.Run.Namespace+" "+compile.ImageLookup.Name.Format(image), func(ctx context.Context) (compile.ImageAnswer, error) {
		return readImage(ctx, reference, credentials)
	})
}

func readImage(ctx context.Context, reference name.Reference, credentials []authn.Authenticator) (answer compile.ImageAnswer, _ error) {
	ctx, cancel := context.WithTimeout(ctx, registryTimeout)
	defer cancel()
	var refusal error
	for _, credential := range append(credentials, authn.Anonymous) {
		config, err := configOf(ctx, reference, credential)
		if err == nil {
			answer.Config.Entrypoint = config.Config.Entrypoint
			return answer, nil
		}
		failure := fmt.Errorf("asking registry %s: %s", reference.Context().RegistryStr(), withoutBody(err))
		if !isPermanent(err) {
			return answer, failure
		}
		refusal = cmp.Or(refusal, failure)
	}
	return answer, apierrors.NewBadRequest(fmt.Sprintf("%v; correct the image or its pull secrets, or give the job a command", refusal))
}

// withoutBody leaves out what a server that is no registry said. An image's name
// can point to any server that the controller reaches, and the run's author reads the error.
func withoutBody(err error) string {
	if answer, ok := errors.AsType[*transport.Error](err); ok {
		err = &transport.Error{StatusCode: answer.StatusCode, Errors: answer.Errors}
	}
	first, _, _ := strings.Cut(err.Error(), "\n") // a token server's answer follows on the next line
	return first
}

var errNotRunnable = errors.New("that is not an image that a pod can run")

func isPermanent(err error) bool {
	if answer, ok := errors.AsType[*transport.Error](err); ok {
		return slices.Contains([]int{http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}, answer.StatusCode)
	}
	return errors.Is(err, errNotRunnable) || errors.Is(err, remote.ErrSchema1)
}

func configOf(ctx context.Context, reference name.Reference, credential authn.Authenticator) (*registryv1.ConfigFile, error) {
	// Do not retry here. The runner does, and shows the wait in the status.
	found, err := remote.Get(reference, remote.WithContext(ctx), remote.WithAuth(credential), remote.WithRetryStatusCodes())
	if err != nil {
		return nil, err
	}
	image, err := imageOf(found)
	if err != nil {
		return nil, err
	}
	manifest, err := image.Manifest()
	if err != nil {
		return nil, err
	}
	if size := manifest.Config.Size; size < 0 || size > maxConfigBytes || !manifest.Config.MediaType.IsConfig() {
		return nil, errNotRunnable
	}
	return image.ConfigFile()
}

// imageOf picks from an index the controller's own platform, or else the first real one. The pod has no node yet.
func imageOf(found *remote.Descriptor) (registryv1.Image, error) {
	if !found.MediaType.IsIndex() {
		return found.Image()
	}
	index, err := found.ImageIndex()
	if err != nil {
		return nil, err
	}
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	images := slices.DeleteFunc(slices.Clone(manifest.Manifests), func(entry registryv1.Descriptor) bool {
		return !entry.MediaType.IsImage() || entry.Platform != nil && entry.Platform.OS == "unknown" // an attestation
	})
	if len(images) == 0 {
		return nil, errNotRunnable
	}
	own := slices.IndexFunc(images, func(entry registryv1.Descriptor) bool {
		return entry.Platform != nil && entry.Platform.OS == "linux" && entry.Platform.Architecture == goruntime.GOARCH
	})
	return index.Image(images[max(own, 0)].Digest)
}

// credentials returns the credentials for a repository from the image's pull secrets, then from those of the
// ServiceAccount. Like the kubelet, it skips a Secret that is missing or malformed.
func (r Resolver) credentials(ctx context.Context, namespace string, image compile.Image, repository name.Repository) ([]authn.Authenticator, error) {
	var serviceAccount corev1.ServiceAccount
	if err := r.ReadIfPresent(ctx, "serviceaccounts", namespace, cmp.Or(image.ServiceAccount, "default"), &serviceAccount); err != nil {
		return nil, err
	}
	names := slices.Clone(image.PullSecrets)
	for _, secret := range serviceAccount.ImagePullSecrets {
		names = append(names, secret.Name)
	}
	var credentials []authn.Authenticator
	for _, secretName := range names {
		var secret corev1.Secret
		if err := r.ReadIfPresent(ctx, "secrets", namespace, secretName, &secret); err != nil {
			return nil, err
		}
		keys, err := keychain.NewFromPullSecrets(ctx, []corev1.Secret{secret})
		if err != nil {
			continue
		}
		if credential, err := keys.Resolve(repository); err == nil && credential != authn.Anonymous {
			credentials = append(credentials, credential)
		}
	}
	return credentials, nil
}

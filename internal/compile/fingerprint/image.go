package fingerprint

import (
	"fmt"
	"path"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
)

// isAlwaysPulled reports whether the kubelet asks the registry for an image at every start. With no policy, Kubernetes goes by the tag.
func isAlwaysPulled(image string, policy corev1.PullPolicy) bool {
	_, tag, tagged := strings.Cut(path.Base(image), ":")
	switch {
	case image == "" || strings.Contains(image, "@"):
		return false
	case policy != "" && !unresolved(string(policy)):
		return policy == corev1.PullAlways
	default:
		return policy != "" || !tagged || tag == "latest" || unresolved(tag)
	}
}

// addImage adds the digest of an image that may be another at each start. Only the cache is worth a request to its registry.
func (s *collector) addImage(reference string, policy corev1.PullPolicy, in scope) {
	if !isAlwaysPulled(reference, policy) || s.cache != nil && s.cache.Vouched {
		return
	}
	part := fmt.Sprintf("%s%.253s", prefixDigest, reference)
	if s.Fingerprint[part] = plan.Unknown; s.cache == nil || unresolved(reference) || strings.Contains(reference, " ") {
		return
	}
	image := compile.PodImage(reference, in.serviceAccount, in.pods...)
	// A registry that does not answer costs a run one wait. One that does is asked again, as a dependency may have pushed the tag.
	if first, _, _ := lookUp(s, compile.ImageDigestLookup, image, ""); first.Digest == "" {
		return
	}
	found, request, _ := lookUp(s, compile.ImageDigestLookup, image, s.facts.After)
	if found.Digest == "" {
		return
	}
	if s.Fingerprint[part] = found.Digest; !in.pinnable {
		s.addUnpinned(request)
		return
	}
	if s.Digests == nil {
		s.Digests = map[string]string{}
	}
	s.Digests[reference] = found.Digest
}

// withPinnedImages has a child, or a Hold of one, run the digests in its fingerprint.
func withPinnedImages(body plan.Body) plan.Body {
	switch body := body.(type) {
	case plan.WithLocks:
		body.Then = withPinnedImages(body.Then)
		return body
	case plan.Child:
		build := body.Build
		body.Build = func(attempt plan.Attempt) (plan.Object, error) {
			object, err := build(attempt)
			if err == nil && len(attempt.Digests) > 0 {
				pin(object, attempt.Digests)
			}
			return object, err
		}
		return body
	default:
		return body
	}
}

func pin(object plan.Object, digests map[string]string) {
	if remote, ok := object.(*children.Remote); ok {
		object = remote.Object
	}
	run, ok := object.(*tektonv1.TaskRun)
	if !ok || run.Spec.TaskSpec == nil {
		return
	}
	run.Spec.TaskSpec = run.Spec.TaskSpec.DeepCopy() // other attempts share it
	in := new(collector).scopeOf(run.Spec.Params, nil, "", nil).withDefaults(declared(run.Spec.TaskSpec.Params))
	for _, container := range containersOf(run.Spec.TaskSpec) {
		if image := in.substitute(*container.image); digests[image] != "" {
			*container.image = image + "@" + digests[image]
		}
	}
}

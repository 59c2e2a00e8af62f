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

// isAlwaysPulled reports whether the kubelet asks the registry for an image at every start. With no policy, Kubernetes
// decides by the tag.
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

// addImage adds the digest of an image that may differ at each start. Only cached work asks the registry. For other work
// the part stays Unknown.
func (c *collector) addImage(reference string, policy corev1.PullPolicy, in scope) {
	if !isAlwaysPulled(reference, policy) || c.cache != nil && c.cache.ExplicitKey {
		return
	}
	part := fmt.Sprintf("%s%.253s", prefixDigest, reference)
	c.Fingerprint[part] = plan.Unknown
	if c.cache == nil || unresolved(reference) || strings.Contains(reference, " ") {
		return
	}
	image := compile.PodImage(reference, in.serviceAccount, in.pods...)
	// The first request is shared by the whole run, so a registry that does not answer delays it only once. If it
	// answers, ask again after the node's dependencies, since one of them may have pushed the tag.
	if first, _, _ := lookUp(c, compile.ImageDigestLookup, image, ""); first.Digest == "" {
		return
	}
	found, request, _ := lookUp(c, compile.ImageDigestLookup, image, c.facts.After)
	if found.Digest == "" {
		return
	}
	c.Fingerprint[part] = found.Digest
	if !in.pinnable {
		c.addUnpinned(request)
		return
	}
	if c.Digests == nil {
		c.Digests = map[string]string{}
	}
	c.Digests[reference] = found.Digest
}

// withPinnedImages makes a child, which may be inside a WithLocks, run the image digests in its fingerprint.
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

package fingerprint

import (
	"cmp"
	"encoding/json"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
)

// Container is a plan.Object to offer in place of a TaskRun that is another in every run, as one that names its run is.
type Container struct {
	// Same holds what must be the same, and Pod the images, ConfigMaps and claims that the author gave it.
	Same, Pod tektonv1.TaskRunSpec
}

// GetName implements plan.Object.
func (*Container) GetName() string { return "" }

// Offer is how a compiler makes a child reusable. body holds the policy, and in Then the child or a Hold of it.
func Offer(source *compile.Source, child plan.Child, workspaces []tektonv1.WorkspaceBinding, body plan.Reusable) plan.Body {
	return OfferWithModes(source, child, workspaces, func(children.AccessModes) plan.Reusable { return body })
}

// OfferWithModes is Offer for a child that mounts claims which the run was not given, and so needs their access modes.
func OfferWithModes(source *compile.Source, child plan.Child, workspaces []tektonv1.WorkspaceBinding, body func(children.AccessModes) plan.Reusable) plan.Body {
	var requests []plan.Request
	for _, binding := range workspaces {
		if claim := binding.PersistentVolumeClaim; claim != nil {
			requests = append(requests, compile.ClaimLookup.Request(claim.ClaimName))
		}
	}
	offered := func(answers [][]byte) plan.Body {
		o, modes := describer{source: source, child: child, claims: map[string]types.UID{}}, children.AccessModes{}
		for i, request := range requests {
			claim := o.claimIn(answers[i])
			o.claims[request.Name], modes[request.Name] = claim.UID, claim.AccessModes
		}
		reusable := body(modes)
		if o.cache = reusable.Cache; o.cache != nil {
			reusable.Then = withPinnedImages(reusable.Then)
		}
		reusable.Describe = o.describe
		return reusable
	}
	if len(requests) == 0 {
		return offered(nil)
	}
	return plan.Lookup{Requests: requests, Then: offered}
}

type describer struct {
	source *compile.Source
	child  plan.Child
	cache  *plan.Cache
	// claims holds the UID of each workspace's claim, by the claim's name.
	claims map[string]types.UID
}

func (o describer) claimIn(answer []byte) (claim compile.Claim) {
	_ = json.Unmarshal(answer, &claim) // there is none in a preview
	// A claim that does not exist yet is like no other.
	claim.UID = cmp.Or(claim.UID, o.source.UID)
	return claim
}

func (o describer) describe(facts plan.Facts) (plan.Description, error) {
	object, err := o.child.Build(plan.Attempt{})
	if err != nil {
		return plan.Description{}, err
	}
	s := &collector{facts: facts, namespace: o.source.Namespace, cache: o.cache}
	s.Fingerprint = Of(object, o.claims, o.source.UID)
	s.addChild(object)
	for _, name := range s.volumeClaims {
		if o.claims[name] == "" && !s.remote {
			s.Fingerprint[prefixVolumeClaim+name] = Hash(o.claimIn(facts.Answer(compile.ClaimLookup.Request(name))).UID)
		}
	}
	// The runner reads the answer, and tells the cache what the parent's other tasks write.
	if parent := o.source.Labels[tekton.PipelineRunLabelKey]; parent != "" && len(o.cache.ReliesOn(s.Mounts)) > 0 {
		facts.Answer(compile.ParentLookup.Request(parent))
	}
	return s.finish(), nil
}

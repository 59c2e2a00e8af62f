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

// Container is a plan.Object to fingerprint instead of a TaskRun that differs in every run, for example because it
// contains its run's name.
type Container struct {
	// Same contains what must be equal for a reuse. Pod contains the images, ConfigMaps and claims that the author specified.
	Same, Pod tektonv1.TaskRunSpec
	// Store is plan.Description's.
	Store string
}

// GetName implements plan.Object.
func (*Container) GetName() string { return "" }

// WithFiles is a plan.Object to fingerprint for a TaskRun that has inputs or outputs.
type WithFiles struct {
	plan.Object
	// Parts are added to the TaskRun's own. Store is plan.Description's.
	Parts plan.Fingerprint
	Store string
	// Written names the workspaces that inputs are unpacked in, even if the Task declares them read-only.
	Written []string
}

// Offer is how a compiler makes a child reusable. body contains the reuse policy, and its Then is the child, perhaps inside a WithLocks.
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
		o.cache = reusable.Cache
		if o.cache != nil {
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

// describer computes the plan.Description of one child.
type describer struct {
	source *compile.Source
	child  plan.Child
	cache  *plan.Cache
	// claims contains the UID of each workspace's claim, by the claim's name.
	claims map[string]types.UID
}

func (o describer) claimIn(answer []byte) (claim compile.Claim) {
	_ = json.Unmarshal(answer, &claim) // there is none in a preview
	// A claim that does not exist yet gets the run's UID, so that it matches no other run's.
	claim.UID = cmp.Or(claim.UID, o.source.UID)
	return claim
}

func (o describer) describe(facts plan.Facts) (plan.Description, error) {
	object, err := o.child.Build(plan.Attempt{})
	if err != nil {
		return plan.Description{}, err
	}
	c := &collector{facts: facts, namespace: o.source.Namespace, cache: o.cache}
	c.Fingerprint = Of(object, o.claims, o.source.UID)
	c.addChild(object)
	for _, name := range c.volumeClaims {
		if o.claims[name] == "" && !c.remote {
			c.Fingerprint[prefixVolumeClaim+name] = Hash(o.claimIn(facts.Answer(compile.ClaimLookup.Request(name))).UID)
		}
	}
	// This only makes the request. The answer makes the reuse.Finder load what the parent's other tasks write.
	if parent := o.source.Labels[tekton.PipelineRunLabelKey]; parent != "" && len(o.cache.ReliesOn(c.Mounts)) > 0 {
		facts.Answer(compile.ParentLookup.Request(parent))
	}
	return c.finish(), nil
}

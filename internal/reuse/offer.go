package reuse

import (
	"encoding/json"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/plan"
)

// Offer is how a compiler makes a child reusable. body holds the policy, and in Then the child or a Hold of it.
func Offer(source *compile.Source, child plan.Child, workspaces []tektonv1.WorkspaceBinding, body plan.Reusable) plan.Body {
	return OfferWithModes(source, child, workspaces, func(children.AccessModes) plan.Reusable { return body })
}

// OfferWithModes is Offer for a child that mounts claims which the run was not given, and so needs their access modes.
func OfferWithModes(source *compile.Source, child plan.Child, workspaces []tektonv1.WorkspaceBinding, body func(children.AccessModes) plan.Reusable) plan.Body {
	var questions []plan.Question
	claims := map[string]string{}
	for _, binding := range workspaces {
		if claim := binding.PersistentVolumeClaim; claim != nil {
			questions = append(questions, plan.Question{Kind: compile.KindClaim, Name: claim.ClaimName})
		}
	}
	take := func() (plan.Fingerprint, error) {
		object, err := child.Build(plan.Attempt{})
		if err != nil {
			return nil, err
		}
		fingerprint := Of(object, claims)
		for _, binding := range workspaces {
			// A template gives a new volume each time.
			if binding.VolumeClaimTemplate != nil {
				fingerprint[prefixClaim+binding.Name] = Hash(source.UID)
			}
		}
		return fingerprint, nil
	}
	offered := func(modes children.AccessModes) plan.Body {
		reusable := body(modes)
		reusable.Fingerprint = take
		return reusable
	}
	if len(questions) == 0 {
		return offered(nil)
	}
	return plan.Ask{Questions: questions, Then: func(answers [][]byte) plan.Body {
		modes := children.AccessModes{}
		for i, question := range questions {
			var claim compile.Claim
			// A claim that does not exist yet is like no other.
			if json.Unmarshal(answers[i], &claim) != nil || claim.UID == "" {
				claim.UID = source.UID
			}
			claims[question.Name], modes[question.Name] = string(claim.UID), claim.AccessModes
		}
		return offered(modes)
	}}
}

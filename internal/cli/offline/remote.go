package offline

import (
	"cmp"
	"encoding/json"
	"slices"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/kind/pipeline"
	"weft.dev/weft/pkg/apis/weft"
)

// claimsOf names the workspaces of a run or a task that are bound to a claim, itself or through the outer ones.
func claimsOf(holder place, outer []string) []string {
	var claims []string
	for _, binding := range holder.at("workspaces").entries() {
		name := binding.text("name")
		if binding.at("persistentVolumeClaim").isObject() || binding.at("volumeClaimTemplate").isObject() ||
			slices.Contains(outer, cmp.Or(binding.text("workspace"), name)) {
			claims = append(claims, name)
		}
	}
	return claims
}

// checkDormant checks a PipelineRun that is to be sent whole. Without its label, nothing on the hub would say a word.
func (c *checker) checkDormant(root place) {
	var run tektonv1.PipelineRun
	// What does not decode is Tekton's to judge.
	if root.at("spec").text("managedBy") != weft.RemoteManager || json.Unmarshal([]byte(root.value.JSON()), &run) != nil {
		return
	}
	c.specs++
	if _, labelled := run.Labels[weft.RemoteLabel]; !labelled {
		c.report(root.at("metadata").at("labels"), "%s is missing, so Weft will not see this PipelineRun; set it to \"true\"", weft.RemoteLabel)
	}
	if _, err := pipeline.CustomRunFor(&run); err != nil {
		c.report(root.at("metadata").at("annotations"), "%v", err)
	}
	c.relay(root.at("spec"), pipeline.CheckSent(run.Spec))
}

package executor

import (
	"strings"

	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/core/plan"
)

// spillDir is for tasks that mount the run's own claim only in case an output is too large for a result. Such a task
// may be cached, so the claim is not in its fingerprint. The folder's name tells instead which claim has the output.
func (r Run) spillDir() string {
	return protocol.Join(protocol.ArtifactsDir, "."+fingerprint.Hash(r.claimName(ForArtifacts))[:10])
}

// spilledElsewhere rejects a success with an output on a claim that this run has neither made nor taken over.
func (r Run) spilledElsewhere(earlier plan.Outcome) string {
	for _, uri := range protocol.SpilledURIs(plan.MapOf(earlier.Results)) {
		if strings.HasPrefix(uri, protocol.ArtifactsDir+"/") && !strings.HasPrefix(uri, r.spillDir()+"/") {
			return "an output was spilled to another run's volume"
		}
	}
	return ""
}

package executor

import (
	"strings"

	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/core/plan"
)

// spillDir returns the folder for tasks that mount the run's claim only in case an output is too large for a result. Such a task
// can be cached, so the claim is not in its fingerprint. The folder's name is a hash of the claim's name instead, which lets
// rejectForeignSpill tell which claim has a spilled output.
func (r Run) spillDir() string {
	return protocol.Join(protocol.ArtifactsDir, "."+fingerprint.Hash(r.claimName(ForArtifacts))[:10])
}

// rejectForeignSpill returns why an earlier success cannot be reused, if one of its outputs was spilled to a claim that this run
// neither created nor took over.
func (r Run) rejectForeignSpill(earlier plan.Outcome) string {
	for _, uri := range protocol.SpilledURIs(plan.MapOf(earlier.Results)) {
		if strings.HasPrefix(uri, protocol.ArtifactsDir+"/") && !strings.HasPrefix(uri, r.spillDir()+"/") {
			return "an output was spilled to another run's volume"
		}
	}
	return ""
}

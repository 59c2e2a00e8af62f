package executor

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile/agentstep"
	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/compile/runclaim"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/ir"
)

// spillDir returns the folder for tasks that mount the run's claim only in case an output is too large for a result. Such a task
// can be cached, so the claim is not in its fingerprint. The folder's name is a hash of the claim's name instead, which lets
// rejectForeignSpill tell which claim has a spilled output.
func (r Run) spillDir() string {
	return protocol.Join(protocol.ArtifactsDir, "."+fingerprint.Hash(r.claimName(runclaim.ForArtifacts))[:10])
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

// ErrSpilled is why the controller cannot read a value that stayed in artifact storage.
var ErrSpilled = errors.New("the value is in artifact storage, where only a container can read it; " +
	"keep it under max-value-bytes or, in a KFPTask, under kfp-inline-bytes")

// canBeLarge reports whether an output's type allows a value that does not fit in a result.
func canBeLarge(component *ir.Component, output string) bool {
	large := []kfpvalue.Type{kfpvalue.String, kfpvalue.List, kfpvalue.Struct}
	return slices.Contains(large, component.Outputs.Parameters[output].Type) || component.Outputs.Artifacts[output].IsList
}

// linkedOutputs returns those of ForController that can be large.
func (j Job) linkedOutputs() []string {
	return slices.DeleteFunc(slices.Clone(j.ForController), func(name string) bool {
		return !canBeLarge(j.Component, name) && !slices.Contains(j.WithMetadata, name)
	})
}

// addLink adds the step that hands over any of the linkedOutputs that were spilled. Usually there is none, and it ends at once.
func (j Job) addLink(task *tektonv1.TaskSpec) (plan.Link, error) {
	var results []data.Result
	for _, name := range j.linkedOutputs() {
		results = append(results, data.Result{Name: protocol.LinkedResult(name), Type: data.ResultAny})
	}
	if len(results) == 0 {
		return plan.Link{}, nil
	}
	program, err := agentstep.LinkStep(j.Source, task, results)
	return plan.Link{Program: program, Results: true}, err
}

// rejectUnreadable returns why an earlier success cannot be reused, if this run's controller needs a value that the
// earlier one left in storage.
func (j Job) rejectUnreadable(earlier plan.Outcome) string {
	for _, name := range j.linkedOutputs() {
		value := earlier.Results[name]
		if protocol.IsSpilled(value) || slices.ContainsFunc(value.Items, protocol.IsSpilled) || slices.Contains(j.WithMetadata, name) && protocol.ContainsSpilled(value) {
			return fmt.Sprintf("its output %q was left in artifact storage, and this pipeline needs the value itself", name)
		}
	}
	return ""
}

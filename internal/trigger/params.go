package trigger

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// ArtifactsWorkspace is the workspace on which a KFPPipeline keeps its artifacts.
const ArtifactsWorkspace = "artifacts"

func (p *pass) latestSuccess(name string) *v1alpha1.SucceededRun {
	if name == p.Config.Name {
		return p.Status.LatestSucceeded
	}
	if other := p.Others[name]; other != nil {
		return other.Status.LatestSucceeded
	}
	return nil
}

// resolveOutputs returns the params with their values. An unavailable output blocks the run, unless its param is optional. That
// param is left out, with a warning if the output exists but cannot be passed on.
func (p *pass) resolveOutputs(written []v1alpha1.RunParam, due dueRun) (params []v1alpha1.RunParam, warning, blocked *readiness) {
	for _, param := range written {
		if param.ValueFrom == nil {
			params = append(params, param)
			continue
		}
		switch value, unavailable := p.output(param.Name, *param.ValueFrom, due); {
		case unavailable == nil:
			params = append(params, v1alpha1.RunParam{Name: param.Name, Value: &v1beta1.ParamValue{Type: v1beta1.ParamTypeString, StringVal: value}})
		case !param.ValueFrom.Optional:
			return nil, nil, unavailable
		case unavailable.reason != ReasonWaitingForOutput:
			warning = unavailable
		}
	}
	return params, warning, nil
}

func (p *pass) output(param string, from v1alpha1.OutputRef, due dueRun) (string, *readiness) {
	unavailable := func(reason, format string, args ...any) (string, *readiness) {
		return "", notReady(reason, "param %q takes output %q of RunConfiguration %q, "+format, append([]any{param, from.Output, from.RunConfiguration}, args...)...)
	}
	success := p.latestSuccess(from.RunConfiguration)
	if due.outputs != nil && due.source == from.RunConfiguration {
		success = due.outputs
	}
	switch {
	case success == nil && p.Others[from.RunConfiguration] == nil:
		return unavailable(ReasonWaitingForOutput, "which does not exist; apply it, or correct the name")
	case success == nil:
		return unavailable(ReasonWaitingForOutput, "which has not succeeded yet")
	case slices.Contains(success.Omitted, from.Output):
		return unavailable(ReasonTooLarge, "but a run passes on only %d KiB of results; make it an artifact or a file", maxOutputBytes>>10)
	}
	value, found := success.Outputs[from.Output]
	switch run := &p.Config.Spec.Run; {
	case !found:
		return unavailable(ReasonWaitingForOutput, "whose run %s has no such result; %s", success.Name, strict.Suggest(from.Output, slices.Sorted(maps.Keys(success.Outputs))))
	case !onArtifactsWorkspace(value):
		return value, nil
	case success.ArtifactVolume == "":
		return unavailable(ReasonArtifactNotShared, "an artifact on a volume that belongs to run %s alone; bind the workspace %q of both to one claim, or use an object store", success.Name, ArtifactsWorkspace)
	case run.Ref.Kind == v1alpha1.KindKFPPipeline && artifactVolume(run.Workspaces) != success.ArtifactVolume:
		return unavailable(ReasonArtifactNotShared, "an artifact on %q; bind the workspace %q to that here too", success.ArtifactVolume, ArtifactsWorkspace)
	default:
		return value, nil
	}
}

// onArtifactsWorkspace reports whether a result is the URI of an artifact that is not in an object store, or a list of them.
func onArtifactsWorkspace(result string) bool {
	return strings.HasPrefix(strings.TrimPrefix(result, `["`), protocol.ArtifactsDir+"/")
}

// artifactVolume identifies the volume and subPath of the artifacts workspace, or returns "" if the volume does not outlive a
// run.
func artifactVolume(bindings []v1beta1.WorkspaceBinding) string {
	for _, binding := range bindings {
		switch {
		case binding.Name != ArtifactsWorkspace:
		case binding.PersistentVolumeClaim != nil:
			return path.Join(binding.PersistentVolumeClaim.ClaimName, binding.SubPath)
		case binding.CSI != nil:
			return path.Join("csi:"+binding.CSI.Driver, binding.SubPath)
		}
	}
	return ""
}

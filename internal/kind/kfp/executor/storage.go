package executor

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/runclaim"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/ir"
)

// artifactsWorkspace names the workspace that a run can bind to store its artifacts.
const artifactsWorkspace = "artifacts"

// root returns the prefix of every artifact's URI.
func (r Run) root() string {
	uri, _, _ := strings.Cut(r.Root, "?")
	return cmp.Or(uri, protocol.ArtifactsDir)
}

// storage describes the run's volumes that one pod mounts.
type storage struct {
	mounts []corev1.VolumeMount
	// needs are the run's own claims, which must exist before the pod is created.
	needs []plan.Need
	// claims contain files that the pod reads or writes, so they are part of its fingerprint.
	claims []tektonv1.WorkspaceBinding
	// runScoped is set if one of those volumes does not outlive the run. The task then cannot be cached.
	runScoped bool
	// hasArtifacts is set if the artifacts' volume is among the claims.
	hasArtifacts bool
	// spillOnly is set if the task mounts the run's own artifacts claim only in case an output spills.
	spillOnly bool
}

// storageFor mounts only what the task needs, since a claim ties its pod to a node or a zone.
func (j Job) storageFor(in protocol.Instruction, b *podBuilder) storage {
	var s storage
	bound, isBound := j.boundArtifacts()
	writes := j.Root == "" && (mayNeedStorage(in) || mentions(in, "$.pipeline_root"))
	switch {
	case writes || mentions(in, protocol.ArtifactsDir) && (isBound || j.Root == ""):
		if !isBound {
			bound = j.defaultArtifacts(b)
		}
		s.add(b, bound, protocol.ArtifactsDir)
		// If the claim is mounted only in case an output spills, leave it out of the fingerprint, so that the task can be cached.
		// rejectForeignSpill handles a result that did spill.
		if s.runScoped && len(in.Outputs.Artifacts) == 0 && !mentions(in, "$.pipeline_root") && !mentions(in, protocol.ArtifactsDir) {
			s.claims, s.runScoped, s.spillOnly = nil, false, !isBound
		}
		s.hasArtifacts = len(s.claims) > 0
	case j.Root == "":
		// The executor output file is under the root, and the image's user may not be allowed to create that folder.
		s.mounts = append(s.mounts, b.addScratchDir(protocol.ArtifactsDir))
	}

	named := in.Import != nil || mentions(in, "$.workspace_path")
	switch workspace := j.Config.Workspace; {
	case workspace == nil && named:
		b.add("", "it uses the workspace, and the pipeline has none; set workspace in its PipelineConfig")
	// A spilled input cannot be read here, and may refer to the workspace.
	case workspace != nil && (named || mentions(in, protocol.WorkspaceDir) || mentions(in, protocol.InWorkspaceKey) || hasSpilledInput(in)):
		spec, err := workspaceSpec(workspace)
		b.addError("pipelineConfig.workspace", err)
		s.add(b, j.runClaim(runclaim.ForWorkspace, spec), protocol.WorkspaceDir)
	}
	return s
}

func (s *storage) add(b *podBuilder, workspace children.Workspace, dir string) {
	source := corev1.VolumeSource{PersistentVolumeClaim: workspace.PersistentVolumeClaim, CSI: workspace.CSI}
	if source == (corev1.VolumeSource{}) {
		b.add("", "workspace %q cannot pass files from one pod to another; bind a claim, or leave it out", workspace.Name)
	}
	s.mounts = append(s.mounts, corev1.VolumeMount{Name: b.ensureVolume(source), MountPath: dir, SubPath: workspace.SubPath})
	if workspace.Claim != nil {
		s.needs = append(s.needs, plan.SharedObject{Object: workspace.Claim})
	}
	workspace.Name = strings.TrimPrefix(dir, "/")
	s.claims = append(s.claims, workspace.WorkspaceBinding)
	s.runScoped = s.runScoped || workspace.Claim != nil || workspace.CSI != nil
}

func (j Job) defaultArtifacts(b *podBuilder) children.Workspace {
	spec, err := runclaim.ArtifactsSpec(j.Source.Settings)
	b.addError("the setting kfp-artifacts-size", err)
	return j.runClaim(runclaim.ForArtifacts, spec)
}

func workspaceSpec(workspace *ir.Workspace) (corev1.PersistentVolumeClaimSpec, error) {
	spec, err := claimSpec(workspace.Size, string(corev1.ReadWriteOnce))
	if err != nil || len(workspace.Kubernetes.ClaimSpec) == 0 {
		return spec, err
	}
	patched, err := decode[corev1.PersistentVolumeClaimSpec](plan.Text(string(workspace.Kubernetes.ClaimSpec)))
	if err != nil {
		return spec, fmt.Errorf("kubernetes.pvcSpecPatch: %w", err)
	}
	patched.Resources.Requests = spec.Resources.Requests
	if len(patched.AccessModes) == 0 {
		patched.AccessModes = spec.AccessModes
	}
	return patched, nil
}

// mayNeedStorage reports whether a task has an output that may not fit in its result.
func mayNeedStorage(in protocol.Instruction) bool {
	const envelope, number = 100, 40
	size := envelope + len(in.Directory)
	for name, kind := range in.Outputs.Parameters {
		if !slices.Contains([]kfpvalue.Type{kfpvalue.Integer, kfpvalue.Double, kfpvalue.Boolean}, kind) {
			return true
		}
		size += len(name) + number
	}
	return len(in.Outputs.Artifacts) > 0 || len(in.Outputs.Parameters) > 0 && size > in.InlineLimit
}

// mentions reports whether the text is in the task's command, its variables or its inputs.
func mentions(in protocol.Instruction, text string) bool {
	return slices.ContainsFunc(in.Command, func(word string) bool { return strings.Contains(word, text) }) ||
		slices.ContainsFunc(in.Env, func(variable kfpvalue.EnvVar) bool { return strings.Contains(variable.Value, text) }) ||
		in.Import != nil && strings.Contains(in.Import.URI, text) ||
		containsText(plan.MapOf(in.Inputs.Parameters), text) || containsText(plan.MapOf(in.Inputs.Artifacts), text)
}

func containsText(value plan.Value, text string) bool {
	for key, field := range value.Fields {
		if key == text || containsText(field, text) {
			return true
		}
	}
	return strings.Contains(value.Text, text) || slices.ContainsFunc(value.Items, func(item plan.Value) bool { return containsText(item, text) })
}

func hasSpilledInput(in protocol.Instruction) bool {
	return protocol.ContainsSpilled(plan.MapOf(in.Inputs.Parameters)) || protocol.ContainsSpilled(plan.MapOf(in.Inputs.Artifacts))
}

// modelMounts mounts each oci:// input as an image volume, at the path where the SDK looks for its models.
func (b *podBuilder) modelMounts(channels map[string]plan.Value) []corev1.VolumeMount {
	var mounts []corev1.VolumeMount
	for _, name := range slices.Sorted(maps.Keys(channels)) {
		for _, artifact := range channels[name].Items {
			uri := artifact.Fields["uri"].Text
			if reference, isImage := strings.CutPrefix(uri, "oci://"); isImage {
				source := &corev1.ImageVolumeSource{Reference: b.resolveImage(fmt.Sprintf("input %q", name), reference)}
				mount := corev1.VolumeMount{Name: b.ensureVolume(corev1.VolumeSource{Image: source}), MountPath: strings.TrimSuffix(protocol.Path(uri), "/models")}
				if !slices.Contains(mounts, mount) {
					mounts = append(mounts, mount)
				}
			}
		}
	}
	return mounts
}

// uuidOf returns the same UUID for the same parts.
func uuidOf(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	sum[6], sum[8] = sum[6]&0x0f|0x80, sum[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

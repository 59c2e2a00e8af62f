package executor

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/ir"
)

// artifactsWorkspace is the run's workspace that holds artifacts.
const artifactsWorkspace = "artifacts"

// root starts every artifact's URI.
func (r Run) root() string {
	uri, _, _ := strings.Cut(r.Root, "?")
	return cmp.Or(uri, protocol.ArtifactsDir)
}

// storage is the run's volumes that one pod mounts.
type storage struct {
	mounts []corev1.VolumeMount
	// needs are the claims that go with the run.
	needs []plan.Need
	// claims hold what the pod reads and leaves, so they are part of its work.
	claims []tektonv1.WorkspaceBinding
	// passing is set if one of them is gone with the run.
	passing bool
	// holdsArtifacts is set if the artifacts' volume is among the claims.
	holdsArtifacts bool
	// onlySpills is set if the task has no other use for the run's own claim for artifacts.
	onlySpills bool
}

// storageFor mounts only what the task needs, since a claim ties its pod to a node or a zone.
func (j Job) storageFor(in protocol.Instruction, d *draft) storage {
	var s storage
	bound, isBound := children.Workspaces(j.Source)[artifactsWorkspace]
	writes := j.Root == "" && (mayStore(in) || mentions(in, "$.pipeline_root"))
	switch {
	case writes || mentions(in, protocol.ArtifactsDir) && (isBound || j.Root == ""):
		if !isBound {
			bound = j.defaultArtifacts(d)
		}
		s.add(d, bound, protocol.ArtifactsDir)
		// A claim that is there only in case an output spills is no part of the work. What did spill is not reused.
		if s.passing && len(in.Outputs.Artifacts) == 0 && !mentions(in, "$.pipeline_root") && !mentions(in, protocol.ArtifactsDir) {
			s.claims, s.passing, s.onlySpills = nil, false, !isBound
		}
		s.holdsArtifacts = len(s.claims) > 0
	case j.Root == "":
		// The executor's own output file is below the root, which an image's user may not be able to make.
		s.mounts = append(s.mounts, d.scratch(protocol.ArtifactsDir))
	}

	named := in.Import != nil || mentions(in, "$.workspace_path")
	switch workspace := j.Config.Workspace; {
	case workspace == nil && named:
		d.add("", "it uses the workspace, and the pipeline has none; set workspace in its PipelineConfig")
	// What was spilled may name the workspace.
	case workspace != nil && (named || mentions(in, protocol.WorkspaceDir) || mentions(in, protocol.InWorkspaceKey) || holdsSpilled(in)):
		spec, err := workspaceSpec(workspace)
		d.ok("pipelineConfig.workspace", err)
		s.add(d, j.ownClaim(ForWorkspace, spec), protocol.WorkspaceDir)
	}
	return s
}

func (s *storage) add(d *draft, workspace children.Workspace, dir string) {
	source := corev1.VolumeSource{PersistentVolumeClaim: workspace.PersistentVolumeClaim, CSI: workspace.CSI}
	if source == (corev1.VolumeSource{}) {
		d.add("", "workspace %q cannot pass files from one pod to another; bind a claim, or leave it out", workspace.Name)
	}
	s.mounts = append(s.mounts, corev1.VolumeMount{Name: d.volumeOf(source), MountPath: dir, SubPath: workspace.SubPath})
	if workspace.Claim != nil {
		s.needs = append(s.needs, plan.SharedObject{Object: workspace.Claim})
	}
	workspace.Name = strings.TrimPrefix(dir, "/")
	s.claims = append(s.claims, workspace.WorkspaceBinding)
	s.passing = s.passing || workspace.Claim != nil || workspace.CSI != nil
}

func (j Job) defaultArtifacts(d *draft) children.Workspace {
	spec, err := j.artifactsSpec()
	d.ok("the setting kfp-artifacts-size", err)
	return j.ownClaim(ForArtifacts, spec)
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
	if patched.Resources.Requests = spec.Resources.Requests; len(patched.AccessModes) == 0 {
		patched.AccessModes = spec.AccessModes
	}
	return patched, nil
}

// mayStore reports whether a task has an output that may not fit in its result.
func mayStore(in protocol.Instruction) bool {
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
		holds(plan.MapOf(in.Inputs.Parameters), text) || holds(plan.MapOf(in.Inputs.Artifacts), text)
}

func holds(value plan.Value, text string) bool {
	for key, field := range value.Fields {
		if key == text || holds(field, text) {
			return true
		}
	}
	return strings.Contains(value.Text, text) || slices.ContainsFunc(value.Items, func(item plan.Value) bool { return holds(item, text) })
}

func holdsSpilled(in protocol.Instruction) bool {
	return protocol.HoldsSpilled(plan.MapOf(in.Inputs.Parameters)) || protocol.HoldsSpilled(plan.MapOf(in.Inputs.Artifacts))
}

// modelMounts has the kubelet mount each input that is an image, where the SDK looks for its models.
func (d *draft) modelMounts(channels map[string]plan.Value) []corev1.VolumeMount {
	var mounts []corev1.VolumeMount
	for _, name := range kfpvalue.SortedKeys(channels) {
		for _, artifact := range channels[name].Items {
			uri := artifact.Fields["uri"].Text
			if reference, isImage := strings.CutPrefix(uri, "oci://"); isImage {
				source := &corev1.ImageVolumeSource{Reference: d.image(fmt.Sprintf("input %q", name), reference)}
				mount := corev1.VolumeMount{Name: d.volumeOf(corev1.VolumeSource{Image: source}), MountPath: strings.TrimSuffix(protocol.Path(uri), "/models")}
				if !slices.Contains(mounts, mount) {
					mounts = append(mounts, mount)
				}
			}
		}
	}
	return mounts
}

// uuidOf gives the same UUID for the same parts.
func uuidOf(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	sum[6], sum[8] = sum[6]&0x0f|0x80, sum[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

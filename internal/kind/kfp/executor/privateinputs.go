package executor

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/agent/protocol"
)

// withPrivateInputs mounts the artifacts' volume at VolumeDir and an emptyDir at ArtifactsDir, so that the launcher can put
// private copies of the inputs at their original URIs. If the task also refers to the volume in another way, such as a path
// parameter, the volume stays in place and the launcher puts the copies elsewhere.
func (b *podBuilder) withPrivateInputs(in protocol.Instruction, mounts []corev1.VolumeMount) []corev1.VolumeMount {
	artifacts := protocol.Instruction{Inputs: protocol.Inputs{Artifacts: in.Inputs.Artifacts}}
	rest := in
	rest.Inputs.Artifacts = nil
	volume := slices.IndexFunc(mounts, func(mount corev1.VolumeMount) bool { return mount.MountPath == protocol.ArtifactsDir })
	if volume < 0 || !mentions(artifacts, protocol.ArtifactsDir) || mentions(rest, protocol.ArtifactsDir) || mentions(rest, "$.pipeline_root") {
		return mounts
	}
	mounts, b.main.Command = slices.Clone(mounts), protocol.RunRelocatedCommand()
	mounts[volume].MountPath = protocol.VolumeDir
	return append(mounts, b.addScratchDir(protocol.ArtifactsDir))
}

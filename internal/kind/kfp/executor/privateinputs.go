package executor

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/agent/protocol"
)

// withPrivateInputs moves the artifacts' volume aside, and tells the launcher, which then puts copies of the inputs at their own URIs.
// A task that also names the volume, as in a path parameter, keeps it in place, and gets its copies elsewhere.
func (d *draft) withPrivateInputs(in protocol.Instruction, mounts []corev1.VolumeMount) []corev1.VolumeMount {
	artifacts := protocol.Instruction{Inputs: protocol.Inputs{Artifacts: in.Inputs.Artifacts}}
	rest := in
	rest.Inputs.Artifacts = nil
	volume := slices.IndexFunc(mounts, func(mount corev1.VolumeMount) bool { return mount.MountPath == protocol.ArtifactsDir })
	if volume < 0 || !mentions(artifacts, protocol.ArtifactsDir) || mentions(rest, protocol.ArtifactsDir) || mentions(rest, "$.pipeline_root") {
		return mounts
	}
	mounts, d.main.Command = slices.Clone(mounts), protocol.RunAsideCommand()
	mounts[volume].MountPath = protocol.VolumeDir
	return append(mounts, d.scratch(protocol.ArtifactsDir))
}

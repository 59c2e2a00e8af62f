// Package protocol is the agreement between the controller and the programs in a KFP task's pod:
// the Instruction that goes in, the Result that comes back, and the placeholders that both expand.
//
// A task's TaskRun has the string result ResultName, and these steps in order:
//
//	step      image     command                 mounts
//	install   launcher  InstallCommand(in)      SharedDir
//	download  transfer  DownloadCommand()       SharedDir, in.StoreDirs(), SecretDir, storage
//	main      the user  RunCommand()            SharedDir, in.StoreDirs(), storage
//	upload    transfer  UploadCommand()         SharedDir, in.StoreDirs(), SecretDir
//
// If in.ForController is set, the step weft-outputs of package data follows. Upload is there only if in.Uploads(), and download only if that or in.Downloads(). SharedDir and each of
// in.StoreDirs() is an emptyDir of its own. SecretDir is an optional Secret of the run's namespace,
// which the user's step never sees. Storage is whichever of ArtifactsDir and WorkspaceDir the run has.
// A main step with input artifacts on the volume may have that at VolumeDir, and runs RunRelocatedCommand().
// The steps may run as different users. Only install carries the instruction, and leaves it in SharedDir.
package protocol

// Where the steps of a pod mount their volumes.
const (
	SharedDir = "/weft-launcher"
	SecretDir = "/weft-storage"
	// ArtifactsDir is the artifact root of a run that keeps artifacts on a volume.
	ArtifactsDir = "/kfp-artifacts"
	// VolumeDir is where the main step mounts that volume when ArtifactsDir is an emptyDir with private copies of its inputs.
	VolumeDir = "/weft-volume"
	// WorkspaceDir is the volume of pipelineConfig.workspace.
	WorkspaceDir = "/kfp-workspace"
)

// ResultName is the TaskRun's only result. ParseResult and Failure read it.
const ResultName = "outputs"

// LauncherFile is the name of the launcher's copy in SharedDir.
const LauncherFile = "launcher"

const resultPath = "$(results." + ResultName + ".path)"

// InstallCommand copies the launcher and the instruction into SharedDir.
// The TaskRun's UID becomes the instruction's ID, so every attempt may have the same spec.
func InstallCommand(in Instruction) ([]string, error) {
	parts, err := in.Encode()
	if err != nil {
		return nil, err
	}
	return append([]string{"/ko-app/launcher", "install", SharedDir, "$(context.taskRun.uid)"}, parts...), nil
}

// RunCommand runs the user's program, in the user's image, and writes the result.
func RunCommand() []string {
	return []string{SharedDir + "/" + LauncherFile, "run", SharedDir, resultPath}
}

// RunRelocatedCommand is RunCommand for a step that mounts the artifacts' volume at VolumeDir. An older launcher that does not
// know this layout rejects the extra argument, rather than running and losing the outputs.
func RunRelocatedCommand() []string { return append(RunCommand(), VolumeDir) }

// DownloadCommand checks that the outputs can be uploaded, and fetches the inputs that are in object storage.
func DownloadCommand() []string { return transferCommand("download") }

// UploadCommand sends the outputs to object storage.
func UploadCommand() []string { return transferCommand("upload") }

func transferCommand(direction string) []string {
	return []string{"/ko-app/transfer", direction, SharedDir, resultPath, SecretDir}
}

// Package launcher runs a KFP component inside the user's image, as package protocol describes.
package launcher

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"weft.dev/weft/internal/agent/process"
	"weft.dev/weft/internal/agent/protocol"
)

// The files that the steps pass to each other in the shared folder.
const (
	instructionFile = "instruction.json"
	uploadsFile     = "uploads.json"
	outputsDir      = "outputs"
)

// Pod is the file system that the steps of one task share.
type Pod struct {
	SharedDir  string
	ResultFile string
	// VolumeDir is where the artifacts' volume is mounted, if not at protocol.ArtifactsDir.
	VolumeDir string
	// Root is the folder that contains /s3, /kfp-workspace and the other mounts. Tests set it; empty means /.
	Root string
}

// Install puts this program and its instruction in the shared folder.
func (p Pod) Install(id string, encoded []string) error {
	in, err := protocol.Decode(encoded)
	if err != nil {
		return err
	}
	in.ID = id
	if in.Context.TaskUUID == "" {
		in.Context.TaskUUID = id
	}
	self, err := os.Executable()
	if err == nil {
		err = copyTree(self, filepath.Join(p.SharedDir, protocol.LauncherFile))
	}
	if err != nil {
		return fmt.Errorf("installing the launcher: %w", err)
	}
	return writeJSON(filepath.Join(p.SharedDir, instructionFile), in)
}

// Instruction reads the instruction that Install wrote.
func (p Pod) Instruction() (protocol.Instruction, error) {
	var in protocol.Instruction
	err := readJSON(filepath.Join(p.SharedDir, instructionFile), &in)
	return in, err
}

// Uploads returns the URIs that Run listed for upload to object storage.
func (p Pod) Uploads() ([]string, error) {
	var uris []string
	err := readJSON(filepath.Join(p.SharedDir, uploadsFile), &uris)
	return uris, err
}

// Path returns the local path of a URI.
func (p Pod) Path(uri string) string { return p.ArtifactPath(protocol.Artifact{URI: uri}) }

// ArtifactPath is where the program finds an artifact.
func (p Pod) ArtifactPath(a protocol.Artifact) string {
	if path := a.Path(); path != a.URI || onVolume(path) {
		return p.Root + path
	}
	return a.URI
}

// Report returns a step's exit code. If the step failed, it logs the error and writes it to the result for the controller.
func (p Pod) Report(program string, err error) int {
	code, explain := process.ExitCode(err)
	if !explain {
		return code
	}
	fmt.Fprintf(os.Stderr, "%s: %v\n", program, err)
	if p.ResultFile != "" {
		// Remove the file first: another step's user may own it, but every user can write to its folder.
		_ = os.Remove(p.ResultFile)
		if err := writeFile(p.ResultFile, []byte(protocol.FailureResult(err))); err != nil {
			fmt.Fprintf(os.Stderr, "%s: reporting the failure: %v\n", program, err)
		}
	}
	return code
}

func readJSON[T any](path string, into *T) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("reading %s: %w", path, err)
	}
	return nil
}

func writeJSON[T any](path string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return writeFile(path, data)
}

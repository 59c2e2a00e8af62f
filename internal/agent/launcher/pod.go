// Package launcher runs a KFP component inside the user's image, as package protocol describes.
package launcher

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"weft.dev/weft/internal/agent/protocol"
)

// What the steps leave for each other in the shared folder.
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
	// Root is the folder that holds /s3, /kfp-workspace and their like. Empty is the real root.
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

// Instruction reads what Install left.
func (p Pod) Instruction() (protocol.Instruction, error) {
	var in protocol.Instruction
	err := readJSON(filepath.Join(p.SharedDir, instructionFile), &in)
	return in, err
}

// Uploads lists the URIs whose files Run left for object storage.
func (p Pod) Uploads() ([]string, error) {
	var uris []string
	err := readJSON(filepath.Join(p.SharedDir, uploadsFile), &uris)
	return uris, err
}

// Path is the file that stands for a URI.
func (p Pod) Path(uri string) string { return p.ArtifactPath(protocol.Artifact{URI: uri}) }

// ArtifactPath is where the program finds an artifact.
func (p Pod) ArtifactPath(a protocol.Artifact) string {
	if path := a.Path(); path != a.URI || onVolume(path) {
		return p.Root + path
	}
	return a.URI
}

// Report logs how a step ended, tells the controller why if it failed, and gives its exit code.
func (p Pod) Report(program string, err error) int {
	if err == nil {
		return 0
	}
	code := 1
	if exit, ok := errors.AsType[*exitError](err); ok {
		if exit.cause == nil {
			return exit.code
		}
		code = exit.code
	}
	fmt.Fprintf(os.Stderr, "%s: %v\n", program, err)
	if p.ResultFile != "" {
		// Another step's user may own the file, but the folder is open to all.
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

package launcher

import (
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/core/plan"
)

// importedOutput is the name of an importer's only output.
const importedOutput = "artifact"

// task is one attempt, with its inputs read.
type task struct {
	protocol.Instruction
	pod    Pod
	inputs Inputs
	// inputsBefore is the state of the input files before the program ran.
	inputsBefore snapshot
	// copiesBefore is the same for everything copied from a relocated volume.
	copiesBefore snapshot
}

// outputs are what a task produced.
type outputs struct {
	parameters map[string]plan.Value
	artifacts  map[string][]protocol.Artifact
}

// Run executes the instruction that Install wrote, and writes the result.
func (p Pod) Run() error {
	in, err := p.Instruction()
	if err != nil {
		return err
	}
	t := task{Instruction: in, pod: p}
	produce := t.runProgram
	if in.Import != nil {
		produce = t.runImport
	}
	produced, err := produce()
	if err != nil {
		return err
	}
	return t.publish(produced)
}

func (t *task) runProgram() (outputs, error) {
	if err := t.prepareInputs(); err != nil {
		return outputs{}, err
	}
	if err := t.setEnv(); err != nil {
		return outputs{}, err
	}
	arguments, err := t.arguments()
	if err != nil {
		return outputs{}, err
	}
	if err := t.makeOutputDirs(); err != nil {
		return outputs{}, err
	}
	if err := executeWithWorkspaceHint(arguments); err != nil {
		return outputs{}, err
	}
	return t.collect()
}

// Imported is the artifact that an importer leaves in the workspace.
func Imported(source protocol.Artifact) protocol.Artifact {
	metadata := map[string]plan.Value{}
	maps.Copy(metadata, source.Metadata)
	metadata[protocol.InWorkspaceKey] = literal("true")
	source.Metadata = metadata
	return source
}

func (t *task) runImport() (outputs, error) {
	artifact := Imported(*t.Import)
	target := t.pod.ArtifactPath(artifact)
	if !within(target, t.pod.Root+protocol.WorkspaceDir) {
		return outputs{}, fmt.Errorf("importing %s: its path leaves the workspace", artifact.URI)
	}
	// For a URI in object storage, the download step has already written the files.
	if !protocol.IsRemote(artifact.URI) {
		source := t.pod.Path(artifact.URI)
		err := copyTree(source, target)
		if err == nil {
			err = RemoveFiles(target, func(path string) bool { return !exists(source + strings.TrimPrefix(path, filepath.Clean(target))) })
		}
		if err != nil {
			return outputs{}, fmt.Errorf("importing %s to the workspace: %w", artifact.URI, err)
		}
	}
	return outputs{artifacts: map[string][]protocol.Artifact{importedOutput: {artifact}}}, nil
}

// makeOutputDirs makes the parents of the outputs. Whether an artifact is a file or a folder is the program's choice.
func (t *task) makeOutputDirs() error {
	dirs := []string{filepath.Join(t.pod.SharedDir, outputsDir), filepath.Dir(t.outputFile())}
	for name := range t.Outputs.Artifacts {
		if !filepath.IsLocal(name) {
			return fmt.Errorf("output artifact %q: its name cannot be that of a file", name)
		}
		dirs = append(dirs, filepath.Dir(t.pod.ArtifactPath(t.plannedArtifact(name))))
	}
	// With the volume relocated, outputs reach it only after the program ends. Create their folder now, so that a volume that is
	// not writable fails the task before it does the work.
	if v := t.pod.volume(); v.relocated && len(t.Outputs.Artifacts) > 0 && onVolume(t.Base()) {
		dirs = append(dirs, pathUnder(v.mount, t.Base()))
	}
	for _, dir := range dirs {
		if err := makeDir(dir); err != nil {
			return fmt.Errorf("making a folder for outputs as user %d, who needs write access to artifact storage: %w", os.Getuid(), err)
		}
	}
	return nil
}

func (t *task) plannedArtifact(name string) protocol.Artifact {
	return protocol.Artifact{Name: name, URI: protocol.Join(t.Base(), name), Type: t.Outputs.Artifacts[name].Type}
}

func (t *task) parameterFile(name string) string {
	return filepath.Join(t.pod.SharedDir, outputsDir, url.PathEscape(name))
}

// outputFile returns the path of the executor output file. It is beside the artifacts, since dsl.get_uri() builds URIs from its
// folder. A task with no output artifacts uses the shared folder instead, and so leaves nothing in storage.
func (t *task) outputFile() string {
	const name = "output_metadata.json"
	if len(t.Outputs.Artifacts) == 0 {
		return filepath.Join(t.pod.SharedDir, name)
	}
	return t.pod.Path(protocol.Join(t.Base(), name))
}

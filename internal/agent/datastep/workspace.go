package datastep

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"weft.dev/weft/internal/agent/archive"
	"weft.dev/weft/internal/agent/data"
)

// unpack puts the staged inputs in their workspaces.
func (p Pod) unpack(in data.Instruction) error {
	if err := p.prepareTargets(in); err != nil {
		return err
	}
	written := map[string]archive.Written{}
	for i, input := range in.Inputs {
		if written[input.Workspace] == nil && len(in.Inputs) > 1 {
			written[input.Workspace] = archive.Written{}
		}
		if err := p.unpackInput(input, p.stagedInput(i), written[input.Workspace], in.Limits); err != nil {
			return fmt.Errorf("%s: %w", input, err)
		}
	}
	return nil
}

func (p Pod) unpackInput(input data.Input, staged string, written archive.Written, limits archive.Limits) error {
	workspace, err := os.OpenRoot(p.path(data.WorkspacesDir, input.Workspace))
	if err != nil {
		return err
	}
	defer workspace.Close()
	file, err := os.Open(staged)
	if err != nil {
		return err
	}
	defer os.Remove(staged)
	defer file.Close()
	return written.Unpack(file, workspace, input.Path, limits)
}

// pack stages the outputs, and lets the next step's user read the results. If the task has failed, it stages only those
// that are always wanted, and does not mind if it cannot.
func (p Pod) pack(in data.Instruction, failed bool) (first error) {
	p.shareResults()
	for _, output := range in.Outputs {
		if failed && !output.Always {
			continue
		}
		switch err := p.packOutput(output, in.Limits); {
		case err == nil:
		case failed:
			log.Printf("weft: output %q: %v", output.Name, err)
		default:
			first = cmp.Or(first, fmt.Errorf("output %q: %w", output.Name, err))
		}
	}
	return first
}

// shareResults makes each result a plain file that any user can read. It is best effort: weft-outputs names one that it cannot read.
func (p Pod) shareResults() {
	results, _ := os.ReadDir(p.path(data.ResultsDir))
	for _, result := range results {
		file := p.path(data.ResultsDir, result.Name())
		if result.Type().IsRegular() {
			_ = os.Chmod(file, 0o644)
		} else if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			_ = copyFile(file, file, 0o644)
		}
	}
}

func (p Pod) packOutput(output data.Output, limits archive.Limits) error {
	workspace, err := os.OpenRoot(p.path(data.WorkspacesDir, output.Workspace))
	if err != nil {
		return err
	}
	defer workspace.Close()
	name, staged := path.Clean(output.Path), p.path(data.StagingDir, stagedOutputs, output.Name)
	switch info, err := workspace.Stat(name); {
	case errors.Is(err, fs.ErrNotExist) && strings.ContainsAny(name, "*?{"):
		return fmt.Errorf("%q looks like a glob; name one file or folder", name)
	case errors.Is(err, fs.ErrNotExist) && output.Optional:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("workspace %q has no %q; have a step write it, or set optional: true", output.Workspace, name)
	case err != nil:
		return archive.ExplainLink(workspace, name, err)
	case !output.Split:
		return withOwnerHint(packTo(staged, workspace, name, limits))
	case !info.IsDir():
		return fmt.Errorf("%q is a file; remove split, or name a folder", name)
	}
	folder, err := workspace.OpenRoot(name)
	if err == nil {
		defer folder.Close()
		err = packEach(staged, folder, limits)
	}
	return withOwnerHint(err)
}

// packEach stages a folder of archives, one for each entry of a folder. It appears only once it is whole.
func packEach(staged string, folder *os.Root, limits archive.Limits) error {
	names, err := archive.Names(folder)
	if err != nil {
		return err
	}
	partial, err := os.MkdirTemp(filepath.Dir(staged), ".partial-")
	if err != nil {
		return err
	}
	for _, name := range names {
		if !utf8.ValidString(name) {
			return fmt.Errorf("the name %q is not UTF-8, so a result cannot list it; rename it", name)
		}
		if err := packTo(filepath.Join(partial, name), folder, name, limits); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return errors.Join(os.Chmod(partial, 0o755), os.Rename(partial, staged))
}

func packTo(staged string, root *os.Root, name string, limits archive.Limits) error {
	return createFile(staged, 0o644, func(file *os.File) error { return archive.Pack(file, root, name, limits) })
}

func withOwnerHint(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w; outputs are read as the user of the Task's last step, so let that user read it", err)
	}
	return err
}

package launcher

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"weft.dev/weft/internal/agent/protocol"
)

// prepareInputs reads the inputs, and makes a private copy of each artifact, so that the program's edits affect no other task.
func (t *task) prepareInputs() (err error) {
	v := t.pod.volume()
	t.inputs, err = t.pod.ReadInputs(t.Inputs, func(spilled string) error {
		if v.relocated && onVolume(spilled) {
			return v.fetch(spilled)
		}
		return nil
	})
	if err != nil {
		return err
	}
	paths := map[string]string{}
	for _, artifacts := range t.inputs.Artifacts {
		for i, artifact := range artifacts {
			switch {
			case artifact.InWorkspace(): // Not copied: Kubeflow shares the workspace too.
			case protocol.IsRemote(artifact.URI):
				paths[artifact.URI] = filepath.Clean(t.pod.Path(artifact.URI))
			case onVolume(artifact.URI):
				paths[path.Clean(artifact.URI)] = pathUnder(v.copies, artifact.URI)
				if !v.relocated {
					// The KFP SDK uses a URI with no scheme as the path, so point it at the copy.
					artifacts[i].URI = v.copies + strings.TrimPrefix(artifact.URI, protocol.ArtifactsDir)
				}
			}
		}
	}
	// Sorting puts a folder before any input inside it.
	for _, uri := range slices.Sorted(maps.Keys(paths)) {
		if protocol.IsRemote(uri) {
			err = takeOwnership(paths[uri])
		} else {
			err = v.fetch(uri)
		}
		if err != nil {
			return fmt.Errorf("copying the input artifact %s: %w", uri, err)
		}
	}
	if len(t.Outputs.Artifacts) > 0 || v.relocated {
		t.inputsBefore, err = takeSnapshot(slices.Collect(maps.Values(paths)))
	}
	if err == nil && v.relocated {
		t.copiesBefore, err = takeSnapshot([]string{v.copies})
	}
	return err
}

// takeOwnership makes this user the owner of files that the download step wrote as another user. Stored objects have no file
// modes, so a program that executes an input must chmod it first, and only the owner can. chown needs a capability that the pod
// lacks, so the files are copied.
func takeOwnership(tree string) error {
	info, err := os.Lstat(tree)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil, int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid():
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(tree), ".download-")
	if err != nil {
		return err
	}
	downloaded := filepath.Join(scratch, "content")
	if err := os.Rename(tree, downloaded); err != nil {
		return err
	}
	err = filepath.WalkDir(downloaded, func(from string, entry fs.DirEntry, err error) error {
		to := tree + strings.TrimPrefix(from, downloaded)
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return makeDir(to)
		}
		// Move one file at a time, so that the disk needs no room for a second copy of the whole input.
		return errors.Join(copyTree(from, to), os.Remove(from))
	})
	return errors.Join(err, os.RemoveAll(scratch))
}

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

// prepareInputs reads the inputs, and gives the program a copy of each artifact that is its own to change.
func (t *task) prepareInputs() (err error) {
	v := t.pod.volume()
	t.inputs, err = t.pod.ReadInputs(t.Inputs, func(spilled string) error {
		if v.aside && onVolume(spilled) {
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
			case artifact.InWorkspace(): // Kubeflow shares it too.
			case protocol.IsRemote(artifact.URI):
				paths[artifact.URI] = filepath.Clean(t.pod.Path(artifact.URI))
			case onVolume(artifact.URI):
				paths[path.Clean(artifact.URI)] = under(v.copies, artifact.URI)
				if !v.aside {
					// The SDK takes such a URI for the path.
					artifacts[i].URI = v.copies + strings.TrimPrefix(artifact.URI, protocol.ArtifactsDir)
				}
			}
		}
	}
	// A folder comes before an input within it.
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
	if len(t.Outputs.Artifacts) > 0 || v.aside {
		t.asGiven, err = takeSnapshot(slices.Collect(maps.Values(paths)))
	}
	if err == nil && v.aside {
		t.fetched, err = takeSnapshot([]string{v.copies})
	}
	return err
}

// takeOwnership gives this user what the download step wrote as another. Objects have no modes, so a
// program that runs an input must chmod it, which only its owner may. With no capabilities, that takes a copy.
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
		// One file at a time, so that the disk never holds the whole input twice.
		return errors.Join(copyTree(from, to), os.Remove(from))
	})
	return errors.Join(err, os.RemoveAll(scratch))
}

package launcher

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/protocol"
)

// volume is the main step's view of the artifacts' volume. The program works on copies of its inputs, as it does with object storage.
type volume struct {
	// mount is the volume itself, and copies is the private folder that mirrors it.
	mount, copies string
	// relocated is set if the volume is mounted at VolumeDir, and the copies are at ArtifactsDir. The program then writes its
	// outputs there too, and they must be saved to the volume.
	relocated bool
}

func (p Pod) volume() volume {
	if p.VolumeDir != "" {
		return volume{mount: p.VolumeDir, copies: p.Root + protocol.ArtifactsDir, relocated: true}
	}
	return volume{mount: p.Root + protocol.ArtifactsDir, copies: filepath.Join(p.SharedDir, "inputs") + protocol.ArtifactsDir}
}

func onVolume(uri string) bool { return within(path.Clean(uri), protocol.ArtifactsDir) }

func pathUnder(dir, uri string) string {
	return dir + strings.TrimPrefix(path.Clean(uri), protocol.ArtifactsDir)
}

// fetch copies the files at a URI from the volume to the private folder. There may be none, as for a metrics artifact.
func (v volume) fetch(uri string) error {
	dir, err := v.resolve(filepath.Dir(pathUnder(v.mount, uri)))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	from, to := filepath.Join(dir, filepath.Base(pathUnder(v.mount, uri))), pathUnder(v.copies, uri)
	if _, err := os.Lstat(from); !errors.Is(err, fs.ErrNotExist) {
		if info, err := os.Lstat(to); err == nil && !info.IsDir() {
			return nil // already copied as part of another input
		}
		return copier{resolve: v.resolve, keepBroken: true}.copy(from, to)
	}
	// A producer may have written to model.path + ".pt".
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if err == nil && strings.HasPrefix(entry.Name(), path.Base(uri)+".") {
			err = v.fetch(path.Join(path.Dir(uri), entry.Name()))
		}
	}
	return err
}

// resolve is filepath.EvalSymlinks for the volume. A symlink made in another pod may point to /kfp-artifacts/old. If the volume is
// relocated in this pod, that target is under mount instead.
func (v volume) resolve(name string) (string, error) {
	const maxLinks = 40 // as in Linux
	resolved, rest := "/", strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(resolved, rest[0])
		rest = rest[1:]
		if v.relocated && next == v.copies {
			next = v.mount
		}
		target, err := os.Readlink(next)
		switch {
		case errors.Is(err, syscall.EINVAL): // Not a symlink.
			resolved = next
			continue
		case err != nil:
			return "", err
		case links == maxLinks:
			return "", fmt.Errorf("%s: %w", name, syscall.ELOOP)
		case filepath.IsAbs(target):
			resolved = "/"
		}
		links, rest = links+1, append(strings.Split(target, "/"), rest...)
	}
	return resolved, nil
}

// save puts an output's files on the volume, unless the program wrote them there.
func (v volume) save(uri string) error {
	if !v.relocated {
		return nil
	}
	return copyTree(pathUnder(v.copies, uri), pathUnder(v.mount, uri))
}

// restoreURIs rewrites any path of a private copy in the outputs to the original input's URI, since the copies are deleted with the pod.
func (v volume) restoreURIs(produced outputs) {
	if v.relocated {
		return
	}
	restore := strings.NewReplacer(v.copies, protocol.ArtifactsDir).Replace
	for name, value := range produced.parameters {
		produced.parameters[name] = kfpvalue.MapText(value, restore)
	}
	for _, artifacts := range produced.artifacts {
		for i, artifact := range artifacts {
			artifacts[i].URI = restore(artifact.URI)
			for key, value := range artifact.Metadata {
				artifact.Metadata[key] = kfpvalue.MapText(value, restore)
			}
		}
	}
}

// replaceExternalLink is replaceLink for a symlink whose target is not on the volume. It leaves any other as it is.
func (v volume) replaceExternalLink(link string) error {
	if target, err := filepath.EvalSymlinks(link); err == nil && !within(target, v.mount) {
		return replaceLink(link)
	}
	return nil
}

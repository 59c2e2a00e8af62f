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

// volume is the artifacts' volume as the main step has it. A program works on copies of its inputs, as it does with object storage.
type volume struct {
	// mount is the volume itself, and copies is the private folder that mirrors it.
	mount, copies string
	// aside is set if the copies are in ArtifactsDir. The outputs then start there too, and must be saved to the volume.
	aside bool
}

func (p Pod) volume() volume {
	if p.VolumeDir != "" {
		return volume{mount: p.VolumeDir, copies: p.Root + protocol.ArtifactsDir, aside: true}
	}
	return volume{mount: p.Root + protocol.ArtifactsDir, copies: filepath.Join(p.SharedDir, "inputs") + protocol.ArtifactsDir}
}

func onVolume(uri string) bool { return within(path.Clean(uri), protocol.ArtifactsDir) }

func under(dir, uri string) string {
	return dir + strings.TrimPrefix(path.Clean(uri), protocol.ArtifactsDir)
}

// fetch copies what the volume has at a URI. It may have nothing, as for metrics.
func (v volume) fetch(uri string) error {
	dir, err := v.resolve(filepath.Dir(under(v.mount, uri)))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	from, to := filepath.Join(dir, filepath.Base(under(v.mount, uri))), under(v.copies, uri)
	if _, err := os.Lstat(from); !errors.Is(err, fs.ErrNotExist) {
		if info, err := os.Lstat(to); err == nil && !info.IsDir() {
			return nil // it came with a folder that is an input too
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

// resolve is filepath.EvalSymlinks for the volume. A link that was made in another pod may lead to
// /kfp-artifacts/old, which in this one is under the mount.
func (v volume) resolve(name string) (string, error) {
	const maxLinks = 40 // as in Linux
	resolved, rest := "/", strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(resolved, rest[0])
		if rest = rest[1:]; v.aside && next == v.copies {
			next = v.mount
		}
		target, err := os.Readlink(next)
		switch {
		case errors.Is(err, syscall.EINVAL): // It is no link.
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
	if !v.aside {
		return nil
	}
	return copyTree(under(v.copies, uri), under(v.mount, uri))
}

// restoreURIs names the inputs themselves, wherever the outputs name copies that are gone with the pod.
func (v volume) restoreURIs(produced outputs) {
	if v.aside {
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

// leaves reports whether a link leads to something that is not on the volume.
func (v volume) leaves(link string) bool {
	target, err := filepath.EvalSymlinks(link)
	return err == nil && !within(target, v.mount)
}

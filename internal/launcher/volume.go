package launcher

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"weft.dev/weft/internal/kfp/ir"
	"weft.dev/weft/internal/kfp/protocol"
)

// volume is the artifacts' volume as the main step has it. A program works on copies of its inputs, as it does with object storage.
type volume struct {
	// mount is the volume itself, and copies is the private folder that mirrors it.
	mount, copies string
	// aside is set if the copies are in ArtifactsDir. The outputs then start there too, and must be saved to the volume.
	aside bool
}

func (p Pod) volume() volume {
	if exists(p.Root + protocol.VolumeDir) {
		return volume{mount: p.Root + protocol.VolumeDir, copies: p.Root + protocol.ArtifactsDir, aside: true}
	}
	return volume{mount: p.Root + protocol.ArtifactsDir, copies: filepath.Join(p.SharedDir, "inputs") + protocol.ArtifactsDir}
}

func onVolume(uri string) bool { return within(path.Clean(uri), protocol.ArtifactsDir) }

func under(dir, uri string) string {
	return dir + strings.TrimPrefix(path.Clean(uri), protocol.ArtifactsDir)
}

// prepareInputs reads the inputs, and gives the program its own copy of each artifact on the volume.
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
	var uris, private []string
	for _, artifacts := range t.inputs.Artifacts {
		for i, artifact := range artifacts {
			switch {
			case artifact.InWorkspace(): // Kubeflow shares it too.
			case protocol.IsRemote(artifact.URI):
				private = append(private, filepath.Clean(t.pod.Path(artifact.URI)))
			case onVolume(artifact.URI):
				uris, private = append(uris, path.Clean(artifact.URI)), append(private, under(v.copies, artifact.URI))
				if !v.aside {
					// The SDK takes such a URI for the path.
					artifacts[i].URI = v.copies + strings.TrimPrefix(artifact.URI, protocol.ArtifactsDir)
				}
			}
		}
	}
	// A folder comes before an input within it.
	slices.Sort(uris)
	for _, uri := range slices.Compact(uris) {
		if err := v.fetch(uri); err != nil {
			return fmt.Errorf("copying the input artifact %s: %w", uri, err)
		}
	}
	if len(t.Outputs.Artifacts) > 0 {
		t.asGiven, err = takeSnapshot(private)
	}
	return err
}

// fetch copies what the volume has at a URI. It may have nothing, as for metrics.
func (v volume) fetch(uri string) error {
	from, to := under(v.mount, uri), under(v.copies, uri)
	if _, err := os.Lstat(from); !errors.Is(err, fs.ErrNotExist) {
		if info, err := os.Lstat(to); err == nil && !info.IsDir() {
			return nil
		}
		return copier{keepBroken: true}.copy(from, to)
	}
	// A producer may have written to model.path + ".pt".
	entries, err := os.ReadDir(filepath.Dir(from))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if err == nil && strings.HasPrefix(entry.Name(), path.Base(uri)+".") {
			err = v.fetch(path.Join(path.Dir(uri), entry.Name()))
		}
	}
	return err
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
		produced.parameters[name] = ir.MapText(value, restore)
	}
	for _, artifacts := range produced.artifacts {
		for i, artifact := range artifacts {
			artifacts[i].URI = restore(artifact.URI)
			for key, value := range artifact.Metadata {
				artifact.Metadata[key] = ir.MapText(value, restore)
			}
		}
	}
}

// leaves reports whether a link leads to something that is not on the volume.
func (v volume) leaves(link string) bool {
	target, err := filepath.EvalSymlinks(link)
	return err == nil && !within(target, v.mount)
}

package launcher

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"weft.dev/weft/internal/agent/protocol"
)

// publish stores the outputs and writes the result. Values too large for the result are spilled to artifact storage. Files are
// saved to the volume, or listed for the upload step.
func (t *task) publish(produced outputs) error {
	v := t.pod.volume()
	written, err := t.stageArtifacts(v, produced)
	if err != nil {
		return err
	}
	v.restoreURIs(produced)
	files, err := t.settleFolder()
	if err != nil {
		return err
	}
	packed, err := t.Pack(produced.parameters, produced.artifacts, files)
	if err != nil {
		return err
	}
	for uri, value := range packed.Spills {
		if err := writeFile(t.pod.Path(uri), []byte(value.JSON())); err != nil {
			return fmt.Errorf("an output is too large for a result, and cannot be written to artifact storage: %w", err)
		}
	}
	for name, value := range packed.Linked {
		if err := writeFile(filepath.Join(filepath.Dir(t.pod.ResultFile), name), []byte(value.JSON())); err != nil {
			return err
		}
	}
	if exists(t.pod.Path(t.Base())) {
		written = append(written, t.Base())
	}
	for _, uri := range written {
		makeReadable(t.pod.Path(uri), 0)
		if onVolume(uri) {
			if err := v.save(uri); err != nil {
				return fmt.Errorf("storing %s as user %d, who needs write access to artifact storage: %w", uri, os.Getuid(), err)
			}
		}
	}
	if err := t.saveOtherFiles(v, written); err != nil {
		return err
	}
	uploads := slices.DeleteFunc(written, func(uri string) bool { return !protocol.IsRemote(uri) })
	if err := writeJSON(filepath.Join(t.pod.SharedDir, uploadsFile), uploads); err != nil {
		return err
	}
	return writeFile(t.pod.ResultFile, []byte(packed.Result))
}

// settleFolder replaces the links in the attempt's folder, and counts its files.
func (t *task) settleFolder() (files int, _ error) {
	dir := t.pod.Path(t.Base())
	if !exists(dir) {
		return 0, nil
	}
	if err := walkLinks(dir, replaceOrRemoveLink); err != nil {
		return 0, err
	}
	makeReadable(dir, 0)
	return protocol.CountFiles(dir)
}

// saveOtherFiles saves files that the program wrote under ArtifactsDir outside its declared outputs, such as at a path built into
// its image. With the volume relocated, ArtifactsDir is an emptyDir, so they would be lost with the pod.
func (t *task) saveOtherFiles(v volume, saved []string) error {
	if !v.relocated {
		return nil
	}
	var others []string
	err := walkFileStates(v.copies, func(path string, now fileState) {
		uri := protocol.ArtifactsDir + strings.TrimPrefix(path, v.copies)
		_, fetched := t.copiesBefore.files[path]
		belongsToInput := t.inputsBefore.inInput(path) || t.inputsBefore.inInput(strings.TrimSuffix(path, filepath.Ext(path)))
		if now.kind.IsRegular() && !fetched && !belongsToInput && !slices.ContainsFunc(saved, func(tree string) bool { return within(uri, tree) }) {
			others = append(others, uri)
		}
	})
	for _, uri := range others {
		if err == nil {
			err = v.save(uri)
		}
	}
	return err
}

// stageArtifacts prepares the output artifacts' files for storage, and returns the URIs of new files outside the attempt's folder.
func (t *task) stageArtifacts(v volume, produced outputs) ([]string, error) {
	var written []string
	for _, name := range slices.Sorted(maps.Keys(produced.artifacts)) {
		for i := range produced.artifacts[name] {
			uris, err := t.stageArtifact(v, &produced.artifacts[name][i], t.fallbackURI(name, i))
			if err != nil {
				return nil, fmt.Errorf("output artifact %q: %w", name, err)
			}
			written = append(written, uris...)
		}
	}
	return written, nil
}

// fallbackURI returns an unused URI in the attempt's folder for one item of an output.
func (t *task) fallbackURI(name string, index int) string {
	if planned := t.plannedArtifact(name).URI; !t.Outputs.Artifacts[name].IsList && !exists(t.pod.Path(planned)) {
		return planned
	}
	return protocol.Join(t.Base(), ".changed", name, strconv.Itoa(index))
}

func (t *task) stageArtifact(v volume, artifact *protocol.Artifact, fallback string) ([]string, error) {
	uri, path := strings.TrimSuffix(artifact.URI, "/"), filepath.Clean(t.pod.Path(artifact.URI))
	switch {
	case !exists(path), artifact.InWorkspace():
		return nil, nil
	case within(uri, t.Base()):
		// If the path goes through a symlink, as in BASE/link/best, start from BASE/link. That replaces the link with a copy, and
		// leaves the folder that it points to unchanged.
		if uri != t.Base() {
			top, _, _ := strings.Cut(strings.TrimPrefix(uri, t.Base()+"/"), "/")
			path = t.pod.Path(protocol.Join(t.Base(), top))
		}
		return nil, walkLinks(path, replaceLink)
	case onVolume(uri) && !v.relocated:
		// The output may be a dataset that was already on the volume. Symlinks that stay within the volume work in every pod, so
		// replace only the others.
		return nil, walkLinks(path, v.replaceExternalLink)
	case !protocol.IsRemote(uri) && !within(path, v.copies):
		return nil, nil
	}
	added, changed, err := t.inputsBefore.compare(path)
	switch {
	case err != nil:
		return nil, err
	case changed, len(added) > 0 && !v.relocated && within(path, v.copies):
		// The program edited an input and returned it as an output. Store the edit under a new URI, so that other readers of the
		// input still see the original.
		artifact.URI = fallback
		return nil, copyTree(path, t.pod.Path(fallback))
	case len(added) > 0 && protocol.IsRemote(uri) && !t.Uploads():
		return nil, fmt.Errorf("the program wrote files for %s, but only a run whose pipeline root is in object storage uploads them", uri)
	}
	uris := make([]string, len(added))
	for i, tree := range added {
		if err := walkLinks(tree, replaceLink); err != nil {
			return nil, err
		}
		uris[i] = uri + strings.TrimPrefix(tree, path)
	}
	return uris, nil
}

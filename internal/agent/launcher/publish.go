package launcher

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/protocol"
)

// publish spills what the result has no room for, stores the files or lists them for upload, and writes the result.
func (t *task) publish(produced outputs) error {
	v := t.pod.volume()
	written, err := t.placeArtifacts(v, produced)
	if err != nil {
		return err
	}
	v.restoreURIs(produced)
	packed, err := t.Pack(produced.parameters, produced.artifacts)
	if err != nil {
		return err
	}
	for uri, value := range packed.Spills {
		if err := writeFile(t.pod.Path(uri), []byte(value.JSON())); err != nil {
			return fmt.Errorf("an output is too large for a result, and cannot be written to artifact storage: %w", err)
		}
	}
	if exists(t.pod.Path(t.Base())) {
		if err := replaceLinks(t.pod.Path(t.Base()), keepUnlessBroken); err != nil {
			return err
		}
		written = append(written, t.Base())
	}
	for _, uri := range written {
		shareTree(t.pod.Path(uri), 0)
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

// saveOtherFiles stores what a program wrote elsewhere in ArtifactsDir, as at a path from its image, and which would be gone with the pod.
func (t *task) saveOtherFiles(v volume, saved []string) error {
	if !v.aside {
		return nil
	}
	var others []string
	err := walkStamps(v.copies, func(path string, now stamp) {
		uri := protocol.ArtifactsDir + strings.TrimPrefix(path, v.copies)
		_, fetched := t.fetched.stamps[path]
		ofInput := t.asGiven.inInput(path) || t.asGiven.inInput(strings.TrimSuffix(path, filepath.Ext(path)))
		if now.kind.IsRegular() && !fetched && !ofInput && !slices.ContainsFunc(saved, func(tree string) bool { return within(uri, tree) }) {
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

// keepUnlessBroken removes a link that dangles beside the artifacts. It is part of none, and should not fail the task.
func keepUnlessBroken(link string) bool {
	_, err := os.Stat(link)
	return err == nil || os.Remove(link) != nil
}

// placeArtifacts readies the outputs' files, and lists the URIs of new ones outside the attempt's folder.
func (t *task) placeArtifacts(v volume, produced outputs) ([]string, error) {
	var written []string
	for _, name := range kfpvalue.SortedKeys(produced.artifacts) {
		for i := range produced.artifacts[name] {
			uris, err := t.place(v, &produced.artifacts[name][i], t.spareURI(name, i))
			if err != nil {
				return nil, fmt.Errorf("output artifact %q: %w", name, err)
			}
			written = append(written, uris...)
		}
	}
	return written, nil
}

// spareURI is a free place in the attempt's folder for an item of an output.
func (t *task) spareURI(name string, index int) string {
	if planned := t.planned(name).URI; !t.Outputs.Artifacts[name].IsList && !exists(t.pod.Path(planned)) {
		return planned
	}
	return protocol.Join(t.Base(), ".changed", name, strconv.Itoa(index))
}

func (t *task) place(v volume, artifact *protocol.Artifact, spare string) ([]string, error) {
	every := func(string) bool { return true }
	uri, path := strings.TrimSuffix(artifact.URI, "/"), filepath.Clean(t.pod.Path(artifact.URI))
	switch {
	case !exists(path), artifact.InWorkspace():
		return nil, nil
	case within(uri, t.Base()):
		// If the artifact is behind a link, as in BASE/link/best, the folder that the link leads to must stay as it is.
		top, _, _ := strings.Cut(strings.TrimPrefix(uri, t.Base()+"/"), "/")
		if first := t.pod.Path(protocol.Join(t.Base(), top)); uri != t.Base() {
			path = first
		}
		return nil, replaceLinks(path, every)
	case onVolume(uri) && !v.aside:
		// The program may only name a dataset that was there before, whose own links work in every pod.
		return nil, replaceLinks(path, v.leaves)
	case !protocol.IsRemote(uri) && !within(path, v.copies):
		return nil, nil
	}
	added, changed, err := t.asGiven.compare(path)
	switch {
	case err != nil:
		return nil, err
	case changed, len(added) > 0 && !v.aside && within(path, v.copies):
		// The program edited an input and returned it. Those who read the output get the edit, and no one else.
		artifact.URI = spare
		return nil, copyTree(path, t.pod.Path(spare))
	case len(added) > 0 && protocol.IsRemote(uri) && !t.Uploads():
		return nil, fmt.Errorf("the program wrote files for %s, but only a run whose pipeline root is in object storage uploads them", uri)
	}
	uris := make([]string, len(added))
	for i, tree := range added {
		if err := replaceLinks(tree, every); err != nil {
			return nil, err
		}
		uris[i] = uri + strings.TrimPrefix(tree, path)
	}
	return uris, nil
}

package launcher

import (
	"fmt"
	"path/filepath"
	"slices"

	"weft.dev/weft/internal/kfp/ir"
	"weft.dev/weft/internal/kfp/protocol"
)

// publish spills what the result has no room for, lists the uploads, and writes the result.
func (t *task) publish(produced outputs) error {
	packed, err := t.Pack(produced.parameters, produced.artifacts)
	if err != nil {
		return err
	}
	for uri, value := range packed.Spills {
		if err := writeFile(t.pod.Path(uri), []byte(value.JSON())); err != nil {
			return fmt.Errorf("an output is too large for a result, and cannot be written to artifact storage: %w", err)
		}
	}
	written, err := t.written(produced)
	if err != nil {
		return err
	}
	for _, uri := range written {
		shareTree(t.pod.Path(uri), 0)
	}
	uploads := slices.DeleteFunc(written, func(uri string) bool { return !protocol.IsRemote(uri) })
	if err := writeJSON(filepath.Join(t.pod.SharedDir, uploadsFile), uploads); err != nil {
		return err
	}
	return writeFile(t.pod.ResultFile, []byte(packed.Result))
}

// written lists the URIs that have new files: the attempt's folder, and objects that the program placed elsewhere.
func (t *task) written(produced outputs) ([]string, error) {
	var uris []string
	if exists(t.pod.Path(t.Base())) {
		uris = append(uris, t.Base())
	}
	for _, name := range ir.SortedKeys(produced.artifacts) {
		for _, artifact := range produced.artifacts[name] {
			uri := artifact.URI
			passedOn := t.inputs.hold(uri, func(uri, input string) bool { return uri == input })
			switch {
			case !protocol.IsRemote(uri), within(uri, t.Base()), passedOn, !exists(t.pod.Path(uri)):
			case t.Uploads():
				uris = append(uris, uri)
			case !t.inputs.hold(uri, within):
				return nil, fmt.Errorf("output artifact %q: the program wrote files for %s, but only a run whose pipeline root "+
					"is in object storage uploads them", name, uri)
			}
		}
	}
	return uris, nil
}

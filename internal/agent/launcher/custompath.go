package launcher

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"weft.dev/weft/internal/agent/protocol"
)

// storeCustomPaths copies each artifact's custom_path over its planned path. A custom path may be inside a planned one, as in
// model.set_path(model.path + "/best"), so all are copied to a staging folder before any planned path is replaced.
func (t *task) storeCustomPaths(reported executorOutput, collected outputs) error {
	type move struct{ from, to string }
	var moves []move
	base := t.pod.Path(t.Base())
	staging := filepath.Join(base, ".custom")
	for _, name := range slices.Sorted(maps.Keys(collected.artifacts)) {
		items := reported.Artifacts[name].Artifacts
		for i, item := range items {
			from, artifact := cmp.Or(item.CustomPath, item.CustomPathCamel), collected.artifacts[name][i]
			to := filepath.Clean(t.pod.ArtifactPath(artifact))
			_, err := os.Lstat(from)
			switch {
			case from == "", filepath.Clean(from) == to, strings.HasPrefix(artifact.URI, "oci://"):
				continue
			case errors.Is(err, fs.ErrNotExist):
				// As on Kubeflow, an output need not have a file.
				fmt.Fprintf(os.Stderr, "launcher: output artifact %q has no file at its custom_path %s\n", name, from)
				continue
			case strings.Contains(artifact.URI, "://") && !protocol.IsRemote(artifact.URI):
				err = fmt.Errorf("nothing can be stored at %s; give it a URI under the pipeline root", artifact.URI)
			case len(items) == 1 && to != base && within(to, base):
				staged := filepath.Join(staging, strconv.Itoa(len(moves)))
				moves, err = append(moves, move{staged, to}), copyTree(from, staged)
			default:
				err = copyTree(from, to)
			}
			if err != nil {
				return fmt.Errorf("output artifact %q: copying its custom_path: %w", name, err)
			}
		}
	}
	for _, m := range moves {
		if err := errors.Join(os.RemoveAll(m.to), makeDir(filepath.Dir(m.to)), os.Rename(m.from, m.to)); err != nil {
			return fmt.Errorf("storing a custom_path: %w", err)
		}
	}
	if len(moves) == 0 {
		return nil
	}
	return os.Remove(staging)
}

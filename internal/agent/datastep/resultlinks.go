package datastep

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"weft.dev/weft/internal/agent/data"
)

// terminationFile is where Tekton's entrypoint writes a step's results.
const terminationFile = "/tekton/termination"

// RemoveResultLinks deletes the symbolic links among the files that Tekton publishes after each step. In a step that
// mounts the storage Secret, Tekton would follow a link to it that an earlier step had left.
func (p Pod) RemoveResultLinks() error {
	if err := errors.Join(removeLinks(p.path(data.ResultsDir)), removeLinks(p.path("/tekton/artifacts"))); err != nil {
		return errors.Join(fmt.Errorf("a step changed the mode of Tekton's folder, so no result is published: %w", err), p.blockResults())
	}
	return nil
}

func removeLinks(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if entry.Type()&fs.ModeSymlink != 0 {
			err = errors.Join(err, os.Remove(dir+"/"+entry.Name()))
		}
	}
	return err
}

// blockResults keeps Tekton from publishing this step's results, which it does even after a failure. It adds them to those
// that the file has, and writes nothing if that takes over 4 KiB, even compressed.
func (p Pod) blockResults() error {
	padding := make([]byte, 8<<10)
	_, _ = rand.Read(padding) // it never fails
	return os.WriteFile(p.path(terminationFile), fmt.Appendf(nil, `[{"key":"weft-padding","value":"%x"}]`, padding), 0o666)
}

package launcher

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"weft.dev/weft/internal/agent/workspacedir"
)

// executeExplaining is execute, and says so if a program that failed was pointed to the folder that Tekton empties.
func executeExplaining(arguments []string) error {
	workingDir, _ := os.Getwd() // one that is unknown names nothing
	pointed := workspacedir.NamedIn(slices.Concat(arguments, os.Environ(), []string{workingDir})...) && !holdsFiles(workspacedir.Path)
	err := execute(arguments)
	if exit, ok := errors.AsType[*exitError](err); ok && pointed && exit.code < codeSignalled {
		return &exitError{exit.code, fmt.Errorf("%w%s", exit, workspacedir.Hint)}
	}
	return err
}

// holdsFiles passes over folders, since the runtime makes an image's working folder anew.
func holdsFiles(dir string) (found bool) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if found = err == nil && !entry.IsDir(); found {
			return fs.SkipAll
		}
		return nil
	})
	return found
}

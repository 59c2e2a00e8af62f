package launcher

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"weft.dev/weft/internal/agent/process"
	"weft.dev/weft/internal/agent/workspacedir"
)

// executeWithWorkspaceHint runs the program. If it fails, and its arguments, variables or working folder mention an empty
// /workspace, the error explains that Tekton hides the image's files there.
func executeWithWorkspaceHint(arguments []string) error {
	workingDir, _ := os.Getwd() // on an error it is empty, which matches nothing
	usesWorkspace := workspacedir.MentionedIn(slices.Concat(arguments, os.Environ(), []string{workingDir})...) && !containsFiles(workspacedir.Path)
	err := process.Run(arguments, process.Options{})
	if exit, ok := errors.AsType[*process.ExitError](err); ok && usesWorkspace && exit.Code < process.CodeSignalled {
		return &process.ExitError{Code: exit.Code, Cause: fmt.Errorf("%w%s", exit, workspacedir.Hint)}
	}
	return err
}

// containsFiles reports whether dir has a file at any depth. Folders do not count, since the container runtime recreates the
// image's working folder.
func containsFiles(dir string) (found bool) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		found = err == nil && !entry.IsDir()
		if found {
			return fs.SkipAll
		}
		return nil
	})
	return found
}

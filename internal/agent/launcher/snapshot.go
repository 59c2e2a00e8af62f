package launcher

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// snapshot records the state of the program's copies of its inputs, to detect changes after it has run.
type snapshot struct {
	// files has an entry for each input's path, and for everything under it.
	files map[string]fileState
	// ancestors is the set of folders that contain an input, at any depth.
	ancestors map[string]bool
}

// fileState is zero for an input with no file. A folder's size is the number of its entries.
type fileState struct {
	kind           fs.FileMode
	inode          uint64
	size, modified int64
}

func takeSnapshot(inputs []string) (snapshot, error) {
	s := snapshot{files: map[string]fileState{}, ancestors: map[string]bool{}}
	for _, input := range inputs {
		s.files[input] = fileState{}
		for dir := filepath.Dir(input); !s.ancestors[dir]; dir = filepath.Dir(dir) {
			s.ancestors[dir] = true
		}
		if err := walkFileStates(input, func(path string, now fileState) { s.files[path] = now }); err != nil {
			return snapshot{}, err
		}
	}
	return s, nil
}

func walkFileStates(path string, visit func(string, fileState)) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.IsDir():
		visit(path, fileState{kind: info.Mode().Type(), inode: info.Sys().(*syscall.Stat_t).Ino, size: info.Size(), modified: info.ModTime().UnixNano()})
		return nil
	}
	entries, err := os.ReadDir(path)
	visit(path, fileState{kind: fs.ModeDir, size: int64(len(entries))})
	for _, entry := range entries {
		if err == nil {
			err = walkFileStates(filepath.Join(path, entry.Name()), visit)
		}
	}
	return err
}

// inInput reports whether a path is an input's, or is under one.
func (s snapshot) inInput(path string) bool {
	_, found := s.files[path]
	return found || filepath.Dir(path) != path && s.inInput(filepath.Dir(path))
}

// compare returns the trees at or under path that belong to no input, and reports whether any input under it has changed.
func (s snapshot) compare(path string) (added []string, changed bool, err error) {
	switch {
	case s.inInput(path):
		err := walkFileStates(path, func(path string, now fileState) { changed = changed || now != s.files[path] })
		return nil, changed, err
	case !exists(path):
		return nil, false, nil
	case !s.ancestors[path]:
		return []string{path}, false, nil
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		more, differs, err := s.compare(filepath.Join(path, entry.Name()))
		if err != nil {
			return nil, false, err
		}
		added, changed = append(added, more...), changed || differs
	}
	return added, changed, err
}

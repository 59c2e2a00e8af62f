package launcher

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// snapshot tells what a program did to its copies of the inputs.
type snapshot struct {
	// stamps has each input's path, and all under it.
	stamps map[string]stamp
	// above has the folders that lead to an input.
	above map[string]bool
}

// stamp is zero for an input with no file. A folder's size is the number of its entries.
type stamp struct {
	kind           fs.FileMode
	inode          uint64
	size, modified int64
}

func takeSnapshot(inputs []string) (snapshot, error) {
	s := snapshot{stamps: map[string]stamp{}, above: map[string]bool{}}
	for _, input := range inputs {
		s.stamps[input] = stamp{}
		for dir := filepath.Dir(input); !s.above[dir]; dir = filepath.Dir(dir) {
			s.above[dir] = true
		}
		if err := walkStamps(input, func(path string, now stamp) { s.stamps[path] = now }); err != nil {
			return snapshot{}, err
		}
	}
	return s, nil
}

func walkStamps(path string, visit func(string, stamp)) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.IsDir():
		visit(path, stamp{kind: info.Mode().Type(), inode: info.Sys().(*syscall.Stat_t).Ino, size: info.Size(), modified: info.ModTime().UnixNano()})
		return nil
	}
	entries, err := os.ReadDir(path)
	visit(path, stamp{kind: fs.ModeDir, size: int64(len(entries))})
	for _, entry := range entries {
		if err == nil {
			err = walkStamps(filepath.Join(path, entry.Name()), visit)
		}
	}
	return err
}

// inInput reports whether a path is an input's, or is under one.
func (s snapshot) inInput(path string) bool {
	_, found := s.stamps[path]
	return found || filepath.Dir(path) != path && s.inInput(filepath.Dir(path))
}

// compare lists the trees at or under a path that are no part of an input, and reports whether a part that is has changed.
func (s snapshot) compare(path string) (added []string, changed bool, err error) {
	switch {
	case s.inInput(path):
		err := walkStamps(path, func(path string, now stamp) { changed = changed || now != s.stamps[path] })
		return nil, changed, err
	case !exists(path):
		return nil, false, nil
	case !s.above[path]:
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

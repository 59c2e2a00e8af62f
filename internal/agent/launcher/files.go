package launcher

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// makeDir is os.MkdirAll for folders in which every user may write, whatever the umask:
// steps and tasks run as the users of their images.
func makeDir(dir string) error {
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		return nil
	}
	if parent := filepath.Dir(dir); parent != dir {
		if err := makeDir(parent); err != nil {
			return err
		}
	}
	// Another task may use the folder the moment that it exists, so it is born with its mode.
	err := withoutUmask(func() error { return os.Mkdir(dir, 0o777) })
	if info, statErr := os.Stat(dir); errors.Is(err, fs.ErrExist) && statErr == nil && info.IsDir() {
		return nil
	}
	return err
}

func writeFile(path string, data []byte) error {
	if err := makeDir(filepath.Dir(path)); err != nil {
		return err
	}
	return withoutUmask(func() error { return os.WriteFile(path, data, 0o644) })
}

// shareTree lets every user read a tree, and gives its files any execute bit in extra.
// It is best effort: some volumes have no modes, and a reader that is refused will say so.
func shareTree(root string, extra fs.FileMode) {
	_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink == 0 {
			mode := info.Mode() | 0o444
			if info.IsDir() || (mode|extra)&0o100 != 0 {
				mode |= 0o111
			}
			if mode != info.Mode() {
				_ = os.Chmod(path, mode)
			}
		}
		return nil
	})
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// within reports whether a path or URI is parent, or is under it.
func within(child, parent string) bool {
	return strings.HasPrefix(child+"/", strings.TrimSuffix(parent, "/")+"/")
}

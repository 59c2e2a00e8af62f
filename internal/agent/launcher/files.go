package launcher

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// makeDir is like os.MkdirAll, but makes the folders writable by every user whatever the umask. Steps and tasks that share them
// may run as different users.
func makeDir(dir string) error {
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		return nil
	}
	if parent := filepath.Dir(dir); parent != dir {
		if err := makeDir(parent); err != nil {
			return err
		}
	}
	// Create the folder with its final mode. With a later chmod, another task could try to use it in between.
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

// makeReadable lets every user read a tree, and makes its files executable if extra has the owner's execute bit. It is best
// effort: some volumes have no file modes, and a reader that is denied access reports that itself.
func makeReadable(root string, extra fs.FileMode) {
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

// withoutUmask calls create with a umask of 0, and then restores the image's umask, which the program inherits.
func withoutUmask(create func() error) error {
	defer syscall.Umask(syscall.Umask(0))
	return create()
}

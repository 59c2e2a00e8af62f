package launcher

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// copyTree copies a file or a folder. It follows symlinks, since their targets may not exist in another container.
func copyTree(from, to string) error {
	from, err := filepath.Abs(from)
	if err != nil {
		return err
	}
	return copier{resolve: filepath.EvalSymlinks}.copy(from, filepath.Clean(to))
}

// RemoveFiles deletes the files under root for which unwanted returns true. Importers need it because a resumed run reuses the
// workspace, which may still contain files from the earlier run's import.
func RemoveFiles(root string, unwanted func(path string) bool) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !unwanted(path) {
			return err
		}
		return os.Remove(path)
	})
}

// copier copies one level of a tree.
type copier struct {
	resolve func(path string) (string, error)
	// keepBroken copies a symlink that dangles, loops or points to a device as a symlink. Otherwise such a link is an error.
	keepBroken bool
	// ancestors are the resolved paths of the folders being copied, outermost first. They reveal a symlink loop.
	ancestors []string
}

func (c copier) copy(from, to string) error {
	source := from
	info, err := os.Lstat(from)
	// Resolve the root and any symlink. Other entries are inside a folder that is already resolved.
	if err == nil && (len(c.ancestors) == 0 || info.Mode()&fs.ModeSymlink != 0) {
		if source, err = c.resolve(from); err == nil {
			info, err = os.Stat(source)
		}
	}
	if err != nil {
		return c.handleBroken(from, to, err)
	}
	if existing, err := os.Stat(to); err == nil && os.SameFile(info, existing) {
		return nil
	}
	if err := makeDir(filepath.Dir(to)); err != nil {
		return err
	}
	switch {
	case info.Mode().IsRegular():
		return copyFile(source, to, info)
	case !info.IsDir():
		return c.handleBroken(from, to, fmt.Errorf("%s is neither a file nor a folder", source))
	}
	parent, parentErr := filepath.EvalSymlinks(filepath.Dir(to))
	entries, err := os.ReadDir(source)
	if err := errors.Join(parentErr, err); err != nil {
		return err
	}
	if within(parent, source) || slices.ContainsFunc(c.ancestors, func(dir string) bool { return within(dir, source) }) {
		return c.handleBroken(from, to, fmt.Errorf("%s would be copied into itself", source))
	}
	if err := makeDir(to); err != nil {
		return err
	}
	c.ancestors = append(slices.Clip(c.ancestors), source)
	for _, entry := range entries {
		if err := c.copy(filepath.Join(source, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// handleBroken deals with a path that cannot be copied. It returns an error, unless the path is a symlink and keepBroken is set.
func (c copier) handleBroken(from, to string, cause error) error {
	target, err := os.Readlink(from)
	switch {
	case err != nil:
		return cause
	case !c.keepBroken:
		return fmt.Errorf("the link %s to %s cannot be stored as its content, so mend or remove it: %w", from, target, cause)
	case exists(to):
		return nil
	}
	if err := makeDir(filepath.Dir(to)); err != nil {
		return err
	}
	return os.Symlink(target, to)
}

func copyFile(from, to string, info fs.FileInfo) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	err = errors.Join(err, target.Close())
	makeReadable(to, info.Mode())
	// Keep the source's time, or a write in the same clock tick as the copy would not show as a change. The error is ignored
	// because some volumes do not store times.
	_ = os.Chtimes(to, time.Time{}, info.ModTime())
	return err
}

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

// copyTree copies a file or a folder. It follows links, whose targets another container would not have.
func copyTree(from, to string) error {
	from, err := filepath.Abs(from)
	if err != nil {
		return err
	}
	return copier{resolve: filepath.EvalSymlinks}.copy(from, filepath.Clean(to))
}

// RemoveFiles deletes a tree's files that unwanted picks. A workspace that a resume took over has those of the import before.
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
	// keepBroken copies a link that dangles, loops or leads to a device as a link. Otherwise it is an error.
	keepBroken bool
	// entered holds the real paths of the folders above.
	entered []string
}

func (c copier) copy(from, to string) error {
	source := from
	info, err := os.Lstat(from)
	// Below the top, the folders above are already resolved.
	if err == nil && (len(c.entered) == 0 || info.Mode()&fs.ModeSymlink != 0) {
		if source, err = c.resolve(from); err == nil {
			info, err = os.Stat(source)
		}
	}
	if err != nil {
		return c.broken(from, to, err)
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
		return c.broken(from, to, fmt.Errorf("%s is neither a file nor a folder", source))
	}
	parent, parentErr := filepath.EvalSymlinks(filepath.Dir(to))
	entries, err := os.ReadDir(source)
	if err := errors.Join(parentErr, err); err != nil {
		return err
	}
	if within(parent, source) || slices.ContainsFunc(c.entered, func(dir string) bool { return within(dir, source) }) {
		return c.broken(from, to, fmt.Errorf("%s would be copied into itself", source))
	}
	if err := makeDir(to); err != nil {
		return err
	}
	c.entered = append(slices.Clip(c.entered), source)
	for _, entry := range entries {
		if err := c.copy(filepath.Join(source, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func (c copier) broken(from, to string, cause error) error {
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
	shareTree(to, info.Mode())
	// A write in the clock tick of the copy must still show as a change. Some volumes keep no times.
	_ = os.Chtimes(to, time.Time{}, info.ModTime())
	return err
}

// replaceLinks puts a copy of its target in the place of each link in a tree that wanted picks.
func replaceLinks(root string, wanted func(link string) bool) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink == 0 || !wanted(path) {
			return err
		}
		return replaceLink(path)
	})
}

func replaceLink(link string) error {
	dir := filepath.Dir(link)
	// cp -a brings read-only folders along.
	if info, err := os.Stat(dir); err == nil && info.Mode()&0o200 == 0 {
		_ = os.Chmod(dir, info.Mode()|0o200)
	}
	scratch, err := os.MkdirTemp(dir, ".link-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	content := filepath.Join(scratch, "content")
	if err := copyTree(link, content); err != nil {
		return err
	}
	if err := os.Remove(link); err != nil {
		return err
	}
	return os.Rename(content, link)
}

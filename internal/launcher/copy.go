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
func copyTree(from, to string) error { return copier{}.copy(filepath.Clean(from), filepath.Clean(to)) }

// copier copies one level of a tree.
type copier struct {
	// keepBroken copies a link that dangles or loops as a link. Otherwise it is an error.
	keepBroken bool
	// entered holds the real paths of the folders above.
	entered []string
}

func (c copier) copy(from, to string) error {
	info, err := os.Stat(from)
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
		return copyFile(from, to, info)
	case !info.IsDir():
		return fmt.Errorf("%s is neither a file nor a folder", from)
	}
	source, sourceErr := filepath.EvalSymlinks(from)
	parent, parentErr := filepath.EvalSymlinks(filepath.Dir(to))
	entries, err := os.ReadDir(from)
	if err := errors.Join(sourceErr, parentErr, err); err != nil {
		return err
	}
	if source, err = filepath.Abs(source); err != nil {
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
		if err := c.copy(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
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

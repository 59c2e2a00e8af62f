package launcher

import (
	"io/fs"
	"os"
	"path/filepath"
)

// walkLinks calls visit for each symlink at or under root.
func walkLinks(root string, visit func(link string) error) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink == 0 {
			return err
		}
		return visit(path)
	})
}

// replaceOrRemoveLink is replaceLink for a symlink that belongs to no artifact. If it dangles, it is removed rather than failing the task.
func replaceOrRemoveLink(link string) error {
	if _, err := os.Stat(link); err != nil {
		if err := os.Remove(link); err == nil {
			return nil
		}
	}
	return replaceLink(link)
}

// replaceLink replaces a symlink with a copy of its target.
func replaceLink(link string) error {
	dir := filepath.Dir(link)
	// The folder may be read-only, as when the program copied it with cp -a.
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

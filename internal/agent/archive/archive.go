// Package archive packs a file or a folder into a .tar.gz, and unpacks it again.
//
// The same files always give the same bytes: names are sorted, and times and owners are fixed. So an archive's digest
// identifies its content. A folder's archive starts with the entry "./". A file's has one entry, with the file's name.
//
// A step's code controls what is packed, and may forge an archive. So all access goes through an os.Root.
package archive

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

const (
	rootEntry = "./"
	// maxDepth bounds the folders that are open at once.
	maxDepth   = 256
	bufferSize = 256 << 10
)

// Limits bound what one archive contains, before compression.
type Limits struct {
	Bytes int64 `json:"bytes"`
	Files int   `json:"files"`
}

// budget counts an archive's entries against its limits.
type budget struct {
	limits Limits
	bytes  int64
	files  int
}

func (b *budget) add(name string, size int64) error {
	switch {
	case size > b.limits.Bytes-b.bytes:
		return fmt.Errorf("with %q it is larger than max-artifact-bytes (%d); pass less, or use a workspace", name, b.limits.Bytes)
	case b.files >= b.limits.Files:
		return fmt.Errorf("it has more files than max-artifact-files (%d); pass fewer, or use a workspace", b.limits.Files)
	case strings.Count(name, "/") > maxDepth:
		return fmt.Errorf("%.200q is more than %d folders deep; flatten it", name, maxDepth)
	}
	b.bytes, b.files = b.bytes+size, b.files+1
	return nil
}

// checkLink refuses a symbolic link that could lead out of the archive. ".." is allowed only at the start of the target:
// after a name, which may itself be a link, it could lead anywhere.
func checkLink(name, target string) error {
	parts := slices.DeleteFunc(strings.Split(target, "/"), func(part string) bool { return part == "." || part == "" })
	up := 0
	for up < len(parts) && parts[up] == ".." {
		up++
	}
	if path.IsAbs(target) || up > strings.Count(name, "/") || slices.Contains(parts[up:], "..") {
		return fmt.Errorf("the link %q points to %.200q, which may be outside the folder; remove it, or replace it with a copy", name, target)
	}
	return nil
}

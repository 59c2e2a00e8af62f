package archive

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
)

// Unpack makes dest the file or folder that an archive contains, and replaces the files that are in the way. If dest is
// empty or ends in a slash, a single file goes into that folder under its own name.
func Unpack(r io.Reader, root *os.Root, dest string, limits Limits) error {
	return Written(nil).Unpack(r, root, dest, limits)
}

// Written has the files that some archives have put in one root. It keeps hashes, since there may be millions.
type Written map[uint64]struct{}

var pathSeed = maphash.MakeSeed()

// Unpack is like the function, but fails if a folder has a file that an earlier archive wrote. A single file may replace one.
func (w Written) Unpack(r io.Reader, root *os.Root, dest string, limits Limits) error {
	unzipper, err := gzip.NewReader(bufio.NewReaderSize(r, bufferSize))
	if err != nil {
		return fmt.Errorf("it is not an archive: %w", err)
	}
	u := &unpacker{budget: budget{limits: limits}, in: tar.NewReader(unzipper), buffer: make([]byte, bufferSize), written: w}
	defer func() {
		for len(u.open) > 0 {
			u.leave()
		}
	}()
	if err := u.unpack(root, dest); err != nil {
		return err
	}
	// gzip verifies its checksum only at the end of the stream.
	if _, err := io.CopyN(io.Discard, unzipper, bufferSize); !errors.Is(err, io.EOF) {
		return errors.Join(errors.New("the archive does not end where it should"), err)
	}
	return nil
}

// IsFolder reports whether an archive is that of a folder. It reads only the start.
func IsFolder(r io.Reader) bool {
	unzipper, err := gzip.NewReader(r)
	if err != nil {
		return false
	}
	first, err := tar.NewReader(unzipper).Next()
	return err == nil && first.Name == rootEntry
}

type unpacker struct {
	budget
	in       *tar.Reader
	buffer   []byte
	written  Written
	dest     string
	isFolder bool
	// open are the folders around the last entry, outermost first. The next entry must be directly in one of them, so
	// none is ever written through a link.
	open []openFolder
}

type openFolder struct {
	*os.Root
	// prefix is its name in the archive, which is empty or ends in a slash.
	prefix string
	// mode is set when it is left, since it may be read-only. It is nil for a folder that was there before.
	mode *fs.FileMode
}

func (u *unpacker) unpack(root *os.Root, dest string) error {
	first, err := u.in.Next()
	if err != nil {
		return fmt.Errorf("it is not an archive: %w", err)
	}
	isFolder := first.Name == rootEntry && first.Typeflag == tar.TypeDir
	if !isFolder && (first.Typeflag != tar.TypeReg || strings.Contains(first.Name, "/")) {
		return fmt.Errorf("the archive starts with %.200q, which Weft never writes", first.Name)
	}
	if folder, name := path.Split(dest); !isFolder && name != "" && name != "." {
		dest, first.Name = folder, name
	}
	dest = path.Clean(dest)
	u.dest, u.isFolder = dest, isFolder
	if err := root.MkdirAll(dest, 0o777); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%q is a file, perhaps of an earlier input; choose another path", dest)
	} else if err != nil {
		return named(dest, err)
	}
	top, err := root.OpenRoot(dest)
	if err != nil {
		return named(dest, err)
	}
	u.open = append(u.open, openFolder{Root: top})
	if !isFolder {
		if err := u.add(first); err != nil {
			return err
		}
	}
	for {
		switch header, err := u.in.Next(); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("the archive is damaged: %w", err)
		case !isFolder:
			return errors.New("the archive of a file has a second entry")
		default:
			if err := u.add(header); err != nil {
				return err
			}
		}
	}
}

func (u *unpacker) add(header *tar.Header) error {
	whole := strings.TrimSuffix(header.Name, "/")
	prefix, name := path.Split(whole)
	for len(u.open) > 1 && u.open[len(u.open)-1].prefix != prefix {
		u.leave()
	}
	parent := u.open[len(u.open)-1]
	if parent.prefix != prefix || name == "" || name == "." || name == ".." {
		return fmt.Errorf("the archive's entry %.200q is not in one of its folders", header.Name)
	}
	if err := u.budget.add(whole, header.Size); err != nil {
		return err
	}
	if u.written != nil && header.Typeflag != tar.TypeDir {
		key := maphash.String(pathSeed, path.Join(u.dest, whole))
		if _, again := u.written[key]; again && u.isFolder {
			return fmt.Errorf("an earlier input has %.200q too; give each input a path of its own", whole)
		}
		u.written[key] = struct{}{}
	}
	var err error
	switch mode := fs.FileMode(header.Mode).Perm(); header.Typeflag {
	case tar.TypeDir:
		err = u.enter(parent.Root, name, whole+"/", mode)
	case tar.TypeReg:
		err = replacing(parent.Root, name, func() error { return u.writeFile(parent.Root, name, mode) })
	case tar.TypeSymlink:
		if err := checkLink(whole, header.Linkname); err != nil {
			return err
		}
		err = replacing(parent.Root, name, func() error { return parent.Symlink(header.Linkname, name) })
	default:
		err = errors.New("it is neither a file, a folder nor a symbolic link")
	}
	if err != nil {
		return named(whole, err)
	}
	return nil
}

// replacing calls create, and again after removing what was in its way. A folder that contains anything is not removed.
func replacing(parent *os.Root, name string, create func() error) error {
	err := create()
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := parent.Remove(name); errors.Is(err, fs.ErrExist) {
		return errors.New("a folder is there already; to put a file into it, end the path with a slash")
	} else if err != nil {
		return err
	}
	return create()
}

func (u *unpacker) writeFile(parent *os.Root, name string, mode fs.FileMode) error {
	file, err := parent.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	// Hide the file's ReadFrom, which would allocate a buffer for each file.
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, u.in, u.buffer)
	_ = file.Chmod(mode) // undoes the umask, except on a volume that has no modes
	return errors.Join(err, file.Close())
}

func (u *unpacker) enter(parent *os.Root, name, prefix string, mode fs.FileMode) (err error) {
	entered := openFolder{prefix: prefix}
	if info, statErr := parent.Lstat(name); statErr != nil || !info.IsDir() {
		entered.mode = &mode
		if err := replacing(parent, name, func() error { return parent.Mkdir(name, 0o700) }); err != nil {
			return err
		}
	}
	if entered.Root, err = parent.OpenRoot(name); err == nil {
		u.open = append(u.open, entered)
	}
	return err
}

func (u *unpacker) leave() {
	left := u.open[len(u.open)-1]
	u.open = u.open[:len(u.open)-1]
	if left.mode != nil {
		_ = left.Chmod(".", *left.mode) // some volumes have no modes
	}
	_ = left.Close()
}

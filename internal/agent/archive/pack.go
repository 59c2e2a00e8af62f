package archive

import (
	"archive/tar"
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
)

// Pack writes an archive of the file or folder at name.
func Pack(w io.Writer, root *os.Root, name string, limits Limits) error {
	info, err := root.Stat(name)
	if err != nil {
		return ExplainLink(root, name, err)
	}
	return write(w, limits, func(p *packer) error {
		if !info.IsDir() {
			return p.addFile(root, name, path.Base(name), info)
		}
		// The mode of a workspace's own folder depends on the kind of volume, so it is left out of the digest.
		return p.addFolder(root, name, "", 0o755)
	})
}

// ExplainLink says why a path could not be followed, if that is because it is a link.
func ExplainLink(root *os.Root, name string, err error) error {
	if target, notLink := root.Readlink(name); notLink == nil {
		return fmt.Errorf("the link %q points to %.200q, which is missing or outside; replace it with a copy", name, target)
	}
	return err
}

// PackText writes an archive of one file that contains text.
func PackText(w io.Writer, name, text string) error {
	return write(w, Limits{Bytes: int64(len(text)), Files: 1}, func(p *packer) error {
		return p.add(&tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: int64(len(text))}, strings.NewReader(text))
	})
}

type packer struct {
	budget
	out    *tar.Writer
	buffer []byte
}

func write(w io.Writer, limits Limits, fill func(*packer) error) error {
	buffered := bufio.NewWriterSize(w, bufferSize)
	zipper, _ := gzip.NewWriterLevel(buffered, gzip.BestSpeed) // the level is valid
	p := &packer{budget: budget{limits: limits}, out: tar.NewWriter(zipper), buffer: make([]byte, bufferSize)}
	if err := fill(p); err != nil {
		return err
	}
	return errors.Join(p.out.Close(), zipper.Close(), buffered.Flush())
}

func (p *packer) add(header *tar.Header, content io.Reader) error {
	header.ModTime = time.Unix(0, 0)
	if err := p.budget.add(header.Name, header.Size); err != nil {
		return err
	}
	if err := p.out.WriteHeader(header); err != nil || content == nil {
		return err
	}
	copied, err := io.CopyBuffer(p.out, io.LimitReader(content, header.Size), p.buffer)
	if err == nil && copied < header.Size {
		err = fmt.Errorf("%q shrank while it was being read; let whatever writes it end first", header.Name)
	}
	return err
}

// addFolder adds a folder of parent. prefix is its name in the archive, which is empty or ends in a slash.
func (p *packer) addFolder(parent *os.Root, name, prefix string, mode fs.FileMode) error {
	if err := p.add(&tar.Header{Typeflag: tar.TypeDir, Name: cmp.Or(prefix, rootEntry), Mode: int64(mode.Perm())}, nil); err != nil {
		return err
	}
	folder, err := parent.OpenRoot(name)
	if err != nil {
		return named(cmp.Or(prefix, name), err)
	}
	defer folder.Close()
	names, err := sortedNames(folder, prefix == "")
	if err != nil {
		return named(cmp.Or(prefix, name), err)
	}
	for _, name := range names {
		if err := p.addEntry(folder, name, prefix+name); err != nil {
			return err
		}
	}
	return nil
}

// InputsFolder is where the agent notes, at the top of a bound workspace, which inputs it has unpacked there.
const InputsFolder = ".weft-inputs"

// Names returns the sorted names that an archive of a folder has at its top.
func Names(folder *os.Root) ([]string, error) { return sortedNames(folder, true) }

// sortedNames leaves out the lost+found at the top of a new ext4 volume, which only root can read, and InputsFolder.
func sortedNames(folder *os.Root, top bool) ([]string, error) {
	file, err := folder.Open(".")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	names, err := file.Readdirnames(-1)
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return top && (name == "lost+found" || name == InputsFolder) }), err
}

func (p *packer) addEntry(folder *os.Root, name, inArchive string) error {
	info, err := folder.Lstat(name)
	switch {
	case err != nil:
		return named(inArchive, err)
	case info.IsDir():
		return p.addFolder(folder, name, inArchive+"/", info.Mode())
	case info.Mode()&fs.ModeSocket != 0:
		return nil // left by a daemon such as git's, and of no use without it
	case info.Mode()&fs.ModeSymlink == 0:
		return p.addFile(folder, name, inArchive, info)
	}
	target, err := folder.Readlink(name)
	if err != nil {
		return named(inArchive, err)
	}
	if err := checkLink(inArchive, target); err != nil {
		return err
	}
	return p.add(&tar.Header{Typeflag: tar.TypeSymlink, Name: inArchive, Linkname: target, Mode: 0o777}, nil)
}

func (p *packer) addFile(folder *os.Root, name, inArchive string, info fs.FileInfo) error {
	// Opening a named pipe would block.
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%q is a pipe or a device; remove it", inArchive)
	}
	file, err := folder.Open(name)
	if err != nil {
		return named(inArchive, err)
	}
	defer file.Close()
	return p.add(&tar.Header{Typeflag: tar.TypeReg, Name: inArchive, Mode: int64(info.Mode().Perm()), Size: info.Size()}, file)
}

// named replaces the path in an error, which has only the last name, with the whole path in the archive.
func named(inArchive string, err error) error {
	if pathErr, is := errors.AsType[*fs.PathError](err); is {
		err = pathErr.Err
	}
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%q: %w for user %d", inArchive, err, os.Getuid())
	}
	return fmt.Errorf("%q: %w", inArchive, err)
}

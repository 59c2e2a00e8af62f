package archive_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"weft.dev/weft/internal/agent/archive"
)

var limits = archive.Limits{Bytes: 1 << 16, Files: 100}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func rootAt(tb testing.TB, dir string) *os.Root {
	tb.Helper()
	root, err := os.OpenRoot(dir)
	check(tb, err)
	tb.Cleanup(func() { root.Close() })
	return root
}

// tree creates the same files in either order.
func tree(t *testing.T, names ...string) *os.Root {
	t.Helper()
	root := rootAt(t, t.TempDir())
	check(t, root.MkdirAll("out/empty", 0o750))
	for _, name := range names {
		check(t, root.WriteFile("out/"+name, []byte(name), 0o600))
	}
	check(t, root.Chmod("out/run", 0o751))
	check(t, root.Symlink("../run", "out/empty/link"))
	return root
}

func pack(t *testing.T, root *os.Root, name string) []byte {
	t.Helper()
	var packed bytes.Buffer
	check(t, archive.Pack(&packed, root, name, limits))
	return packed.Bytes()
}

func listing(t *testing.T, root *os.Root, dir string) (lines []string) {
	t.Helper()
	check(t, fs.WalkDir(root.FS(), dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == dir {
			return err
		}
		info, err := entry.Info()
		content, _ := root.ReadFile(name) // a folder has none
		lines = append(lines, fmt.Sprint(strings.TrimPrefix(name, dir), " ", info.Mode(), " ", string(content)))
		return err
	}))
	return lines
}

func TestTheSameFilesGiveTheSameArchive(t *testing.T) {
	first, second := tree(t, "run", "a b", "ü\xff"), tree(t, "ü\xff", "a b", "run")
	check(t, second.Chtimes("out/run", time.Now(), time.Unix(5, 0)))
	if !bytes.Equal(pack(t, first, "out"), pack(t, second, "out")) {
		t.Error("the order of creation or a time changed the archive")
	}
	check(t, second.Chmod("out/run", 0o644))
	if bytes.Equal(pack(t, first, "out"), pack(t, second, "out")) {
		t.Error("a mode did not change the archive")
	}
}

func TestUnpackReversesPack(t *testing.T) {
	from, to := tree(t, "run", "a b", strings.Repeat("long", 50)), rootAt(t, t.TempDir())
	for range 2 { // the second replaces the first
		check(t, archive.Unpack(bytes.NewReader(pack(t, from, "out")), to, "deep/copy", limits))
	}
	if diff := cmp.Diff(listing(t, from, "out"), listing(t, to, "deep/copy")); diff != "" {
		t.Error(diff)
	}
	for dest, want := range map[string]string{"": "run", "dir/": "dir/run", "dir/renamed": "dir/renamed"} {
		check(t, archive.Unpack(bytes.NewReader(pack(t, from, "out/run")), to, dest, limits))
		if content, err := to.ReadFile(want); string(content) != "run" {
			t.Errorf("a file unpacked to %q left %q at %s: %v", dest, content, want, err)
		}
	}
}

func TestOnlyASingleFileMayReplaceThatOfAnotherInput(t *testing.T) {
	from, to, written := tree(t, "run"), rootAt(t, t.TempDir()), archive.Written{}
	unpack := func(name, dest string) error {
		return written.Unpack(bytes.NewReader(pack(t, from, name)), to, dest, limits)
	}
	check(t, errors.Join(unpack("out", ""), unpack("out", "other"), unpack("out/run", "run")))
	if err := unpack("out", "."); err == nil || !strings.Contains(err.Error(), `an earlier input has "empty/link" too`) {
		t.Errorf("got %v", err)
	}
	if err := unpack("out/run", "other"); err == nil || !strings.Contains(err.Error(), "end the path with a slash") {
		t.Errorf("got %v", err)
	}
}

func TestPackRefusesByName(t *testing.T) {
	for want, spoil := range map[string]func(*os.Root) error{
		`the link "secret" points to "/etc/passwd"`: func(r *os.Root) error { return r.Symlink("/etc/passwd", "out/secret") },
		`the link "up" points to "../other"`:        func(r *os.Root) error { return r.Symlink("../other", "out/up") },
		`"pipe" is a pipe or a device`:              func(r *os.Root) error { return syscall.Mkfifo(r.Name()+"/out/pipe", 0o600) },
		`with "big" it is larger than max-artifact`: func(r *os.Root) error { return r.WriteFile("out/big", make([]byte, limits.Bytes+1), 0o600) },
	} {
		root := tree(t, "run")
		check(t, spoil(root))
		if err := archive.Pack(io.Discard, root, "out", limits); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %s", err, want)
		}
	}
}

func tarOf(tb testing.TB, headers ...tar.Header) []byte {
	tb.Helper()
	var plain bytes.Buffer
	writer := tar.NewWriter(&plain)
	for _, header := range append([]tar.Header{folder("./")}, headers...) {
		check(tb, writer.WriteHeader(&header))
		_, err := writer.Write(make([]byte, header.Size))
		check(tb, err)
	}
	check(tb, writer.Close())
	return plain.Bytes()
}

func zipped(plain []byte) io.Reader {
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression)
	_, _ = writer.Write(plain) // it is in memory
	_ = writer.Close()
	return &packed
}

func folder(name string) tar.Header {
	return tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o755}
}
func file(name string, size int64) tar.Header {
	return tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: size}
}

func link(name, target string) tar.Header {
	return tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
}

var forged = map[string]struct {
	entries []tar.Header
	want    string
}{
	"a parent":            {[]tar.Header{file("../x", 1)}, "not in one of its folders"},
	"an absolute name":    {[]tar.Header{file("/x", 1)}, "not in one of its folders"},
	"a link upwards":      {[]tar.Header{link("x", "..")}, "may be outside"},
	"a chain of links":    {[]tar.Header{folder("a/"), link("a/up", ".."), link("x", "a/up/..")}, "may be outside"},
	"a file under a link": {[]tar.Header{link("a", "."), file("a/x", 1)}, "not in one of its folders"},
	"a hard link":         {[]tar.Header{{Typeflag: tar.TypeLink, Name: "x", Linkname: "../beside"}}, "neither a file"},
	"a device":            {[]tar.Header{{Typeflag: tar.TypeChar, Name: "x"}}, "neither a file"},
	"too many bytes":      {[]tar.Header{file("a", 40000), file("b", 40000)}, "max-artifact-bytes"},
	"too many files":      {slices.Repeat([]tar.Header{file("a", 0)}, 101), "max-artifact-files"},
}

// unpackBeside unpacks next to a file, and checks that nothing outside the destination is changed or reachable.
func unpackBeside(t *testing.T, content io.Reader) error {
	t.Helper()
	dir := t.TempDir()
	root := rootAt(t, dir)
	check(t, root.WriteFile("beside", []byte("safe"), 0o600))
	unpackErr := archive.Unpack(content, root, "dest/", limits)
	check(t, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, _ error) error {
		if entry.IsDir() {
			return os.Chmod(name, 0o700)
		}
		resolved, err := filepath.EvalSymlinks(name)
		if err == nil && name != dir+"/beside" && !strings.HasPrefix(resolved+"/", dir+"/dest/") {
			t.Errorf("%s leads to %s", name, resolved)
		}
		return nil
	}))
	if content, _ := root.ReadFile("beside"); string(content) != "safe" {
		t.Errorf("the file beside it now has %q", content)
	}
	return unpackErr
}

func TestUnpackRefusesAForgedArchive(t *testing.T) {
	for name, c := range forged {
		if err := unpackBeside(t, zipped(tarOf(t, c.entries...))); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v; want %s", name, err, c.want)
		}
	}
}

func TestUnpackRefusesAnArchiveThatIsCutShort(t *testing.T) {
	whole := pack(t, tree(t, "run"), "out")
	for size := range whole {
		if unpackBeside(t, bytes.NewReader(whole[:size])) == nil {
			t.Errorf("the first %d of %d bytes pass for the archive", size, len(whole))
		}
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add(tarOf(f, folder("a/"), file("a/b", 3), link("a/c", "../d"), file("d", 1)))
	for _, c := range forged {
		if plain := tarOf(f, c.entries...); len(plain) < 1<<13 {
			f.Add(plain)
		}
	}
	f.Fuzz(func(t *testing.T, plain []byte) { _ = unpackBeside(t, zipped(plain)) })
}

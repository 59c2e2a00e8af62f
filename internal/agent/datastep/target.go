package datastep

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"weft.dev/weft/internal/agent/archive"
	"weft.dev/weft/internal/agent/data"
)

// prepareTargets keeps a task's inputs from being mixed with older files on a bound volume, such as the source files that
// a later commit has deleted. A retry finds the files of its own earlier attempt, so the volume notes which inputs each
// folder was given.
func (p Pod) prepareTargets(in data.Instruction) error {
	var folders []*targetFolder
	for _, target := range in.Targets {
		place := data.Input{Workspace: target.Workspace, Path: path.Clean(target.Path)}
		at := slices.IndexFunc(folders, func(folder *targetFolder) bool { return folder.place == place })
		if at < 0 {
			at, folders = len(folders), append(folders, &targetFolder{place: place})
		}
		if err := p.addTarget(folders[at], target, in.Inputs); err != nil {
			return fmt.Errorf("%s: %w", place, err)
		}
	}
	// The task's own folders may contain each other, so none is noted until the older notes are gone.
	for _, act := range []func(*targetFolder, *os.Root) error{(*targetFolder).check, (*targetFolder).dropOtherNotes, (*targetFolder).writeNote} {
		for _, folder := range folders {
			workspace, err := os.OpenRoot(p.path(data.WorkspacesDir, folder.place.Workspace))
			if err == nil {
				err = errors.Join(act(folder, workspace), workspace.Close())
			}
			if err != nil {
				return fmt.Errorf("%s: %w", folder.place, err)
			}
		}
	}
	return nil
}

// targetFolder is a path of a workspace, and the inputs that are to be all that it has.
type targetFolder struct {
	place data.Input
	// content lists the inputs' paths and digests. It is empty if they are single files, which only replace their like.
	content strings.Builder
}

func (p Pod) addTarget(folder *targetFolder, target data.Target, inputs []data.Input) error {
	if target.Count == 0 {
		fmt.Fprintln(&folder.content, "nothing")
	}
	for i := target.First; i < target.First+target.Count; i++ {
		staged, err := os.Open(p.stagedInput(i))
		if err != nil {
			return err
		}
		if inputs[i].Path != target.Path || archive.IsFolder(io.NewSectionReader(staged, 0, math.MaxInt64)) {
			var digest archive.Reference
			digest, err = archive.Digest(staged)
			fmt.Fprintln(&folder.content, digest, strconv.Quote(inputs[i].Path))
		}
		if err := errors.Join(err, staged.Close()); err != nil {
			return err
		}
	}
	return nil
}

// note is a digest of the inputs, and then the path.
func (f *targetFolder) note() (name string, text []byte) {
	name = path.Join(archive.InputsFolder, fmt.Sprintf("%x", sha256.Sum256([]byte(f.place.Path))))
	return name, fmt.Appendf(nil, "%x %s", sha256.Sum256([]byte(f.content.String())), f.place.Path)
}

func (f *targetFolder) isNoted(workspace *os.Root) bool {
	name, text := f.note()
	noted, _ := workspace.ReadFile(name) // there may be none
	return bytes.Equal(noted, text)
}

func (f *targetFolder) check(workspace *os.Root) error {
	if f.content.Len() == 0 {
		return nil
	}
	// Read the note last: a task beside this one writes it before it unpacks the same input.
	old, err := firstFile(workspace, f.place.Path)
	if old == "" || f.isNoted(workspace) {
		return err
	}
	return fmt.Errorf("its volume has other files there, such as %.200q; give the input a path or a subPath of its own, "+
		"leave the workspace unbound, or have an earlier task delete them", old)
}

// dropOtherNotes removes the notes of the folders inside and around this one, which will no longer have just what they say.
func (f *targetFolder) dropOtherNotes(workspace *os.Root) error {
	if f.content.Len() > 0 && f.isNoted(workspace) {
		return nil
	}
	notes, _ := fs.ReadDir(workspace.FS(), archive.InputsFolder) // there may be none
	for _, note := range notes {
		name := path.Join(archive.InputsFolder, note.Name())
		text, _ := workspace.ReadFile(name) // another task may have just removed it
		_, noted, _ := strings.Cut(string(text), " ")
		// A single file, which has no note of its own, outdates only one for its very path.
		isFolder, own := f.content.Len() > 0, f.place.Path
		outdated := isFolder && noted != own && (isWithin(noted, own) || isWithin(own, noted)) || !isFolder && noted == own && own != "."
		if outdated && !strings.HasPrefix(note.Name(), ".") {
			if err := workspace.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}

func isWithin(name, folder string) bool { return folder == "." || strings.HasPrefix(name, folder+"/") }

// writeNote is best effort. If the top of the volume is not writable, a retry fails its check, and says why.
func (f *targetFolder) writeNote(workspace *os.Root) error {
	if f.content.Len() == 0 {
		return nil
	}
	name, text := f.note()
	partial := path.Join(archive.InputsFolder, "."+rand.Text())
	_ = workspace.Mkdir(archive.InputsFolder, 0o777)
	_ = workspace.Chmod(archive.InputsFolder, 0o777)
	_ = workspace.WriteFile(partial, text, 0o644)
	_ = workspace.Chmod(partial, 0o644)
	_ = workspace.Rename(partial, name)
	return nil
}

// entriesAt lists what is in a folder, or else the file of that name, or nothing.
func entriesAt(workspace *os.Root, name string) ([]string, error) {
	switch info, err := workspace.Lstat(name); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil || !info.IsDir():
		return []string{name}, err
	}
	folder, err := workspace.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	names, err := archive.Names(folder)
	for i := range names {
		names[i] = path.Join(name, names[i])
	}
	return names, err
}

// firstFile names a file at or beneath a path, or returns "". Empty folders do not count, since a mount makes them.
func firstFile(workspace *os.Root, name string) (string, error) {
	entries, err := entriesAt(workspace, name)
	for _, entry := range entries {
		if err != nil || entry == name {
			return entry, err
		}
		if found, err := firstFile(workspace, entry); found != "" || err != nil {
			return found, err
		}
	}
	return "", err
}

package artifactstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// partialSuffix follows the name of an object that is still being written.
const partialSuffix = ".partial-"

// folder is the Backend of a store on a PersistentVolumeClaim.
type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

// create makes a temporary file in the folder. The agent's umask is 0, so tasks of any user can share the folder.
func (f folder) create(pattern string) (*os.File, error) {
	err := os.MkdirAll(string(f), 0o777)
	var file *os.File
	if err == nil {
		file, err = os.CreateTemp(string(f), pattern)
	}
	if errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("%w; let user %d write to the claim, for example with fsGroup in the podTemplate's securityContext", err, os.Getuid())
	}
	return file, err
}

func (f folder) CheckWritable(context.Context) error {
	file, err := f.create(".write-check-")
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), os.Remove(file.Name()))
}

func (f folder) Put(_ context.Context, name, file string) error {
	partial, err := f.create(name + partialSuffix)
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	_ = partial.Chmod(0o644) // some volumes have no modes
	// Without the Sync, a crash of the node could leave the final name on a file that is cut short.
	if err := errors.Join(copyInto(partial, file), partial.Sync(), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), f.path(name))
}

func (f folder) Get(_ context.Context, name, file string) error {
	target, err := os.Create(file)
	if err != nil {
		return err
	}
	return errors.Join(copyInto(target, f.path(name)), target.Close())
}

func copyInto(target *os.File, from string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	_, err = io.Copy(target, source)
	return err
}

func (f folder) Stat(_ context.Context, name string) (Object, error) {
	// Open it, since NFS answers a plain stat from its cache.
	file, err := os.Open(f.path(name))
	if err != nil {
		return Object{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return Object{}, err
	}
	return Object{Size: info.Size(), Modified: info.ModTime()}, nil
}

func (f folder) List(context.Context) (names []string, _ error) {
	entries, err := os.ReadDir(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

func (f folder) Delete(_ context.Context, name string) error { return os.Remove(f.path(name)) }

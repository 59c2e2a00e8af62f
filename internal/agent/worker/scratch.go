package worker

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// scratch has the folders that a task would find empty in a pod of its own.
type scratch struct {
	// original has the names that each folder had before the first call, such as the image's own files in /tmp.
	original map[string][]string
	// noted has those folders as they were written.
	noted map[string]bool
	// mounts are the container's mount points. Nothing on one is deleted, unless it is itself among the folders.
	mounts               map[string]int
	mountsMayHaveChanged func() bool
	err                  error
}

// note takes stock of some emptyDirs and folders for temporary files, the first time that it sees each.
func (s *scratch) note(emptyDirs, temporary []string) {
	if s.original == nil {
		s.original, s.noted = map[string][]string{}, map[string]bool{}
		s.mountsMayHaveChanged = watchMounts()
		s.mounts, s.err = readMounts()
	}
	for i, written := range slices.Concat(emptyDirs, temporary) {
		if s.noted[written] {
			continue
		}
		// A mount point is listed by its real path, which /var/run, say, is not.
		dir, err := filepath.EvalSymlinks(written)
		s.noted[written] = err == nil
		// A Task may have put its temporary files on a PersistentVolumeClaim.
		if _, known := s.original[dir]; !known && err == nil && filepath.IsAbs(dir) && (i < len(emptyDirs) || !s.isOnMount(dir)) {
			s.original[dir], _ = namesIn(dir) // empty fails too, and says why
		}
	}
}

func (s *scratch) isOnMount(dir string) bool {
	for ; dir != "/" && dir != "."; dir = filepath.Dir(dir) {
		if s.mounts[dir] > 0 {
			return true
		}
	}
	return false
}

// empty deletes what a call has added to the folders.
func (s *scratch) empty() error {
	if s.err == nil && !s.mountsMayHaveChanged() {
		return s.emptyFolders()
	}
	switch mounts, err := readMounts(); {
	case err != nil || s.err != nil:
		return fmt.Errorf("listing the mounts: %w", cmp.Or(err, s.err))
	// A privileged task may have left a PersistentVolumeClaim mounted inside one of the folders.
	case !maps.Equal(mounts, s.mounts):
		return errors.New("the container's mounts have changed")
	default:
		return s.emptyFolders()
	}
}

func (s *scratch) emptyFolders() (failures error) {
	for dir, original := range s.original {
		failures = errors.Join(failures, s.emptyFolder(dir, original))
	}
	return failures
}

func (s *scratch) emptyFolder(dir string, keep []string) error {
	names, err := namesIn(dir)
	for _, name := range names {
		switch path := filepath.Join(dir, name); {
		case s.mounts[path] > 0:
		case s.leadsToMount(path):
			err = errors.Join(err, s.emptyFolder(path, nil))
		case !slices.Contains(keep, name):
			err = errors.Join(err, removeAll(path))
		}
	}
	return err
}

func (s *scratch) leadsToMount(path string) bool {
	for mount := range s.mounts {
		if strings.HasPrefix(mount, path) && strings.HasPrefix(mount[len(path):], "/") {
			return true
		}
	}
	return false
}

// removeAll also removes read-only folders, such as those of Go's module cache.
func removeAll(path string) error {
	if err := os.RemoveAll(path); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	_ = filepath.WalkDir(path, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700) // RemoveAll names what is still in the way
		}
		return nil
	})
	return os.RemoveAll(path)
}

func namesIn(dir string) ([]string, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return folder.Readdirnames(-1)
}

const mountTable = "/proc/self/mountinfo"

// readMounts counts the mounts at each mount point, since one may cover another.
func readMounts() (map[string]int, error) {
	table, err := os.ReadFile(mountTable)
	mounts, unescape := map[string]int{}, strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	for line := range strings.Lines(string(table)) {
		const mountPoint = 4
		if fields := strings.Split(line, " "); len(fields) > mountPoint {
			mounts[unescape.Replace(fields[mountPoint])]++
		}
	}
	return mounts, err
}

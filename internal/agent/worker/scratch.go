package worker

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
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
func (s *scratch) empty() (failures error) {
	if s.err != nil || s.mountsMayHaveChanged() {
		if err := s.checkMounts(); err != nil {
			return err
		}
	}
	for dir, original := range s.original {
		failures = errors.Join(failures, s.emptyFolder(dir, original))
	}
	return failures
}

// checkMounts fails for good once a PersistentVolumeClaim may be somewhere new: a privileged task has mounted one, or any task
// has renamed a folder around one.
func (s *scratch) checkMounts() error {
	if s.err == nil {
		var mounts map[string]int
		if mounts, s.err = readMounts(); s.err == nil && !maps.Equal(mounts, s.mounts) {
			s.err = errors.New("the container's mounts have changed")
		}
	}
	return s.err
}

// emptyFolder reads the mounts before it goes into a folder, since the kernel reports no rename as a change of them.
func (s *scratch) emptyFolder(dir string, keep []string) error {
	names, err := namesIn(dir)
	for _, name := range names {
		path := filepath.Join(dir, name)
		switch aroundMount := s.leadsToMount(path); {
		case s.mounts[path] > 0, !aroundMount && (slices.Contains(keep, name) || os.Remove(path) == nil):
		case s.checkMounts() != nil:
			return s.err
		case aroundMount:
			err = errors.Join(err, s.emptyFolder(path, nil))
		default:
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
	// A task may have replaced the folder with a link to a PersistentVolumeClaim.
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_NOFOLLOW, 0)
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

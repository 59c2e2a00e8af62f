package worker

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// The test starts itself again in namespaces of its own, where it may mount.
func TestNothingIsDeletedOnAVolumeThatACallHasMountedOrMoved(t *testing.T) {
	const inside = "WEFT_TEST_IN_MOUNT_NAMESPACE"
	if os.Getenv(inside) == "" {
		again := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run=^"+t.Name()+"$")
		again.Env, again.SysProcAttr = append(os.Environ(), inside+"=true"), &syscall.SysProcAttr{
			Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		output, err := again.CombinedOutput()
		if _, failed := errors.AsType[*exec.ExitError](err); failed {
			t.Fatalf("%s", output)
		} else if err != nil {
			t.Skipf("user namespaces are not allowed: %v", err)
		}
		return
	}
	must := func(errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
	mount := func(at string) string {
		must(os.MkdirAll(at, 0o700), unix.Mount("tmpfs", at, "tmpfs", 0, ""), os.WriteFile(at+"/kept", nil, 0o600))
		return at
	}
	// Each is what a call does to the folder dir, which has a volume at src/cache. It returns where some volume then is.
	for name, call := range map[string]func(dir string) string{
		"a mount inside it": func(dir string) string { return mount(dir + "/other") },
		"a mount over it":   mount,
		"a rename":          func(dir string) string { must(os.Rename(dir+"/src", dir+"/old")); return dir + "/old/cache" },
		"a link in its place": func(dir string) string {
			must(os.Rename(dir, dir+".old"), os.Symlink(dir+".old/src/cache", dir))
			return dir + ".old/src/cache"
		},
	} {
		root := t.TempDir()
		must(unix.Mount("tmpfs", root, "tmpfs", 0, ""))
		t.Cleanup(func() { _ = unix.Unmount(root, unix.MNT_DETACH) })
		var s scratch
		dir := filepath.Join(root, "workspace")
		mount(dir + "/src/cache")
		s.note([]string{dir}, nil)
		must(os.MkdirAll(dir+"/src/own/more", 0o700), os.MkdirAll(dir+"/sources/own", 0o700), s.empty())
		if left, _ := filepath.Glob(dir + "/*/*"); !slices.Equal(left, []string{dir + "/src/cache"}) {
			t.Errorf("it left %v", left)
		}
		volume := call(dir)
		if first, again := s.empty(), s.empty(); first == nil || again == nil {
			t.Errorf("it did not notice %s", name)
		}
		if _, err := os.Stat(volume + "/kept"); err != nil {
			t.Errorf("after %s: %v", name, err)
		}
	}
}

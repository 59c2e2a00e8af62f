package worker

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// The test starts itself again in namespaces of its own, where it may mount.
func TestNothingIsDeletedOnceACallHasMountedSomething(t *testing.T) {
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
	var s scratch
	dir := t.TempDir()
	s.note([]string{dir}, nil)
	volume := filepath.Join(dir, "volume")
	if err := errors.Join(s.empty(), os.Mkdir(volume, 0o700), unix.Mount("tmpfs", volume, "tmpfs", 0, ""), os.WriteFile(volume+"/kept", nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Unmount(volume, 0) })
	if s.empty() == nil {
		t.Error("it did not notice the mount")
	}
	if _, err := os.Stat(volume + "/kept"); err != nil {
		t.Error(err)
	}
}

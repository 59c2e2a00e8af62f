// Package pidnamespace finds the processes of the test cluster, and no others.
package pidnamespace

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// Namespace is the test cluster's PID namespace. A test may signal only a process that Find returns.
type Namespace struct{ file os.FileInfo }

// Open finds the namespace by its first process. It checks that process, since the stored PID may have been reused.
func Open(state string) (Namespace, error) {
	text, err := os.ReadFile(filepath.Join(state, "init.pid"))
	if err != nil {
		return Namespace{}, err
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return Namespace{}, fmt.Errorf("reading init.pid: %w", err)
	}
	namespace, clusterErr := os.Stat(procFile(pid, "ns/pid"))
	own, ownErr := os.Stat("/proc/self/ns/pid")
	if err := errors.Join(clusterErr, ownErr); err != nil {
		return Namespace{}, err
	}
	if os.SameFile(namespace, own) || readProc(pid, "cmdline") != "bash\x00"+filepath.Join(state, "node/etc/init.sh")+"\x00" {
		return Namespace{}, fmt.Errorf("process %d is not the test cluster's first; run make cluster", pid)
	}
	return Namespace{namespace}, nil
}

// Find returns the one process that runs a program, in the named pod if there is one.
func (n Namespace) Find(program, pod string) (*os.Process, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	var found []*os.Process
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// The handle is a pidfd. It is taken before the checks below, so a signal cannot reach a later process that reuses the PID.
		process, err := os.FindProcess(pid)
		if err != nil {
			continue
		}
		if n.contains(pid) && strings.HasPrefix(readProc(pid, "cmdline"), program+"\x00") &&
			(pod == "" || strings.TrimSpace(readProc(pid, "root/etc/hostname")) == pod) {
			found = append(found, process)
		} else {
			_ = process.Release()
		}
	}
	if len(found) != 1 {
		return nil, fmt.Errorf("the cluster has %d processes of %s %s, and not one", len(found), program, pod)
	}
	return found[0], nil
}

// contains reports whether a process is in the namespace or, as a container's is, in one beneath it.
func (n Namespace) contains(pid int) bool {
	const getParent = 0xb702 // NS_GET_PARENT, which fails above the caller's own namespace
	namespace, err := os.Open(procFile(pid, "ns/pid"))
	if err != nil {
		return false
	}
	for {
		info, err := namespace.Stat()
		if err == nil && os.SameFile(info, n.file) {
			_ = namespace.Close()
			return true
		}
		parent, _, errno := syscall.Syscall(syscall.SYS_IOCTL, namespace.Fd(), getParent, 0)
		_ = namespace.Close()
		if errno != 0 {
			return false
		}
		namespace = os.NewFile(parent, "parent namespace")
	}
}

func procFile(pid int, name string) string { return fmt.Sprintf("/proc/%d/%s", pid, name) }

// readProc returns "" for a process that has ended.
func readProc(pid int, name string) string {
	data, _ := os.ReadFile(procFile(pid, name))
	return string(data)
}

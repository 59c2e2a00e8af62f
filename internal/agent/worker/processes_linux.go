package worker

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// adoptOrphans makes the agent the parent of any process whose own has ended, so that no process of a call can get away.
func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// killLeftovers ends every process that a step has left, as the end of its container would. It reports whether all are gone.
func killLeftovers() bool {
	const patience = 5 * time.Second
	for deadline := time.Now().Add(patience); ; {
		switch reaped, err := unix.Wait4(-1, nil, unix.WNOHANG, nil); {
		case errors.Is(err, unix.ECHILD):
			return true
		case time.Now().After(deadline):
			return false
		case reaped > 0:
			continue
		}
		entries, _ := os.ReadDir("/proc") // without it, the deadline passes
		for _, entry := range entries {
			if pid, err := strconv.Atoi(entry.Name()); err == nil && parentOf(pid) == os.Getpid() {
				_ = unix.Kill(pid, unix.SIGKILL)
			}
		}
		time.Sleep(time.Millisecond)
	}
}

const unknownParent = -1

// parentOf returns 0 for a process that was started from outside the container.
func parentOf(pid int) int {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat") // it may have ended
	var state string
	parent := unknownParent
	// The program's name, in parentheses, may contain anything.
	_, _ = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent)
	return parent
}

// isFromOutside reports whether a connection is from a process in this container that no call has started.
func isFromOutside(socket *net.UnixConn) bool {
	var peer *unix.Ucred
	raw, err := socket.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { peer, _ = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	}
	// A process of another container, such as one on the host's network, has the ID 0.
	if err != nil || peer == nil || peer.Pid == 0 {
		return false
	}
	pid := parentOf(int(peer.Pid))
	for pid > 0 && pid != os.Getpid() {
		pid = parentOf(pid)
	}
	return pid == 0
}

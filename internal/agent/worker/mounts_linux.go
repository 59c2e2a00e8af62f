package worker

import "golang.org/x/sys/unix"

// watchMounts returns a function that reports whether the container's mounts may have changed since it was last called.
// Reading them after every call would be a sixth of the agent's work.
func watchMounts() (mayHaveChanged func() bool) {
	// Not an os.File, since Go's own poller would take the event.
	table, err := unix.Open(mountTable, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	return func() bool {
		events, pollErr := unix.Poll([]unix.PollFd{{Fd: int32(table), Events: unix.POLLPRI}}, 0)
		return err != nil || pollErr != nil || events > 0
	}
}

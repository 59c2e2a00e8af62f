package apiserver

import "syscall"

// endWithParent leaves no daemon behind when a test panics or times out.
func endWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

//go:build !linux

package worker

import (
	"errors"
	"net"
)

func adoptOrphans() error { return errors.New("a worker runs only on Linux") }

func killLeftovers() bool { return false }

func isFromOutside(*net.UnixConn) bool { return false }

func watchMounts() (mayHaveChanged func() bool) { return func() bool { return true } }

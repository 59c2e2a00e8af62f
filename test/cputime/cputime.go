//go:build unix

// Package cputime lets a benchmark measure CPU time, which other work on the machine does not inflate.
package cputime

import (
	"syscall"
	"testing"
	"time"
)

// Spent is the CPU time of this process so far.
func Spent(b *testing.B) time.Duration {
	b.Helper()
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

package cli

import (
	"io"
	"time"
)

// app is what a command gets from outside: the cluster, the standard streams and the clock.
type app struct {
	*connection
	*printer
	in  io.Reader
	now func() time.Time
}

// newApp returns an Env whose flags have yet to be parsed.
func newApp(in io.Reader, out, errOut io.Writer, now func() time.Time) *app {
	return &app{connection: &connection{}, printer: &printer{out: out, errOut: errOut}, in: in, now: now}
}

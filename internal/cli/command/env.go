// Package command contains what the commands have in common: their Env, and the parsing and completion of RUN and NODE.
package command

import (
	"io"
	"time"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/output"
)

// Env is what a command gets from outside: the cluster, the standard streams and the clock.
type Env struct {
	*cluster.Connection
	*output.Printer
	In  io.Reader
	Now func() time.Time
}

// NewEnv returns an Env whose flags have yet to be parsed.
func NewEnv(in io.Reader, out, errOut io.Writer, now func() time.Time) *Env {
	return &Env{Connection: &cluster.Connection{}, Printer: &output.Printer{Out: out, ErrOut: errOut}, In: in, Now: now}
}

package worker

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"sync"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/core/plain"
)

const (
	// fullLog is half of the 10 MiB at which the kubelet rotates a log by default. It then serves only the newer part.
	fullLog = 5 << 20
	// lineOverhead is what the container runtime stores with each line.
	lineOverhead = 45
)

// containerLog is the worker's log, in which a marker precedes each step's lines.
type containerLog struct {
	mutex sync.Mutex
	out   io.Writer
	size  int
	// midLine is set if the last write did not end in a newline.
	midLine bool
	step    string
	end     plain.Tail
}

func (l *containerLog) begin(call data.Call, step string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.endLine()
	l.write([]byte(data.Marker(call, step)))
	l.step, l.end = step, plain.Tail{Most: data.LogBytes}
}

func (l *containerLog) endLine() {
	if l.midLine {
		l.write([]byte("\n"))
		_, _ = l.end.Write([]byte("\n")) // it never fails
	}
}

// ownLines keeps the agent's messages off a step's last line, which may lack a newline.
type ownLines struct{ log *containerLog }

func (o ownLines) Write(text []byte) (int, error) {
	o.log.mutex.Lock()
	o.log.endLine()
	o.log.mutex.Unlock()
	return o.log.Write(text)
}

func (l *containerLog) Write(text []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if len(text) > 0 {
		l.write(text)
	}
	return l.end.Write(text)
}

func (l *containerLog) write(text []byte) {
	_, _ = l.out.Write(text) // a full disk must not fail the work
	l.size += len(text) + lineOverhead*bytes.Count(text, []byte("\n"))
	l.midLine = text[len(text)-1] != '\n'
}

// tail returns the last lines of the latest step.
func (l *containerLog) tail() (step, text string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	lines := slices.Collect(strings.Lines(l.end.String()))
	return l.step, strings.Join(lines[max(0, len(lines)-data.LogLines):], "")
}

func (l *containerLog) isFull() bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.size > fullLog
}

package output

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
)

// Progress is a progress bar on standard error, which counts the bytes written to it. It draws only on a terminal.
type Progress struct {
	mutex       sync.Mutex
	out         io.Writer
	done, total int64
	drawn       time.Time
}

// NewProgress returns a bar for a number of bytes.
func (p *Printer) NewProgress(total int64) *Progress {
	if _, onTerminal := TerminalHeight(p.ErrOut); !onTerminal {
		return &Progress{out: io.Discard}
	}
	return &Progress{out: p.ErrOut, total: total}
}

func (p *Progress) Write(data []byte) (int, error) {
	const interval, width = 100 * time.Millisecond, 30
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.done += int64(len(data))
	if time.Since(p.drawn) >= interval {
		p.drawn = time.Now()
		filled := min(width, width*p.done/max(p.total, 1))
		fmt.Fprintf(p.out, "\r[%-*s] %s of %s\x1b[K", width, strings.Repeat("=", int(filled)), Bytes(p.done), Bytes(p.total))
	}
	return len(data), nil
}

// Done erases the bar.
func (p *Progress) Done() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	fmt.Fprint(p.out, "\r\x1b[K")
	p.out = io.Discard
}

// Bytes returns a size such as "1.5 MiB".
func Bytes(size int64) string {
	amount, unit := float64(size), "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if amount >= 1024 {
			amount, unit = amount/1024, larger
		}
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", amount), ".0") + " " + unit
}

package pool

import (
	"sync"
	"time"

	"weft.dev/weft/internal/agent/link"
	"weft.dev/weft/internal/run/podio"
)

// Links are a run's open links, and what has come over them since its last pass. They are safe for concurrent use.
type Links struct {
	// Wake asks for a pass after some time.
	Wake func(after time.Duration)

	mutex    sync.Mutex
	open     map[podio.Link]bool
	messages []message
	// expected counts the calls that had just been sent at the last pass.
	expected int
	closed   bool
}

// A report waits for those of the other short calls, so that one journal write serves them all.
const gatherPerCall, longestGather = time.Millisecond, 30 * time.Millisecond

type message struct {
	worker *worker
	dial   int
	report link.Report
	err    error
}

func (l *Links) post(m message) {
	l.mutex.Lock()
	l.messages = append(l.messages, m)
	after := min(time.Duration(l.expected)*gatherPerCall, longestGather)
	if len(l.messages) >= l.expected {
		after = 0
	}
	l.mutex.Unlock()
	l.Wake(after)
}

func (l *Links) take() []message {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	taken := l.messages
	l.messages = nil
	return taken
}

func (l *Links) expect(reports int) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.expected = reports
}

func (l *Links) add(opened podio.Link) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.open == nil {
		l.open = map[podio.Link]bool{}
	}
	l.open[opened] = true
	if l.closed {
		opened.Close()
	}
}

func (l *Links) close(opened podio.Link) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	opened.Close()
	delete(l.open, opened)
}

// Close is Reset for good, as when this replica no longer leads the run. A pass that is under way may still open a link.
func (l *Links) Close() { l.reset(true) }

// Reset closes every link.
func (l *Links) Reset() { l.reset(false) }

func (l *Links) reset(forGood bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.closed = l.closed || forGood
	for opened := range l.open {
		opened.Close()
	}
	l.open, l.messages = nil, nil
}

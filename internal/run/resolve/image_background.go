package resolve

import (
	"context"
	"errors"
	"runtime/debug"
	"sync"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"knative.dev/pkg/logging"
)

const (
	// firstWait is how long a pass waits for a look-up that it began.
	firstWait = 250 * time.Millisecond
	// keepSlowAnswer outlasts the runner's longest wait between two tries.
	keepSlowAnswer = 15 * time.Second
	maxLookups     = 32
)

var errNoAnswerYet = errors.New("its registry has not answered yet")

// background is shared by the whole process, because it limits the process's connections and memory.
var background = backgroundLookups{slots: make(chan struct{}, maxLookups), open: map[string]*backgroundLookup{}}

// backgroundLookups calls registries in goroutines of its own, or a few that do not answer would block every worker.
// Unlike a singleflight.Group, it keeps a slow answer until the run comes back for it.
type backgroundLookups struct {
	slots chan struct{}
	mutex sync.Mutex
	open  map[string]*backgroundLookup
}

type backgroundLookup struct {
	done   chan struct{}
	answer any
	err    error
}

func inBackground[Answer any](ctx context.Context, key string, read func(context.Context) (Answer, error)) (Answer, error) {
	found, err := background.await(ctx, key, func(ctx context.Context) (any, error) { return read(ctx) })
	answer, _ := found.(Answer) // there is none beside an error
	return answer, err
}

// await returns the result of read. A caller with a deadline is a pass, which has other work. If read is slow, it gets
// errNoAnswerYet and calls again later.
func (l *backgroundLookups) await(ctx context.Context, key string, read func(context.Context) (any, error)) (any, error) {
	if _, hasDeadline := ctx.Deadline(); !hasDeadline {
		return read(ctx)
	}
	current, began := l.begin(context.WithoutCancel(ctx), key, read)
	if began {
		select {
		case <-current.done:
		case <-time.After(firstWait):
		}
	}
	select {
	case <-current.done:
	default:
		return nil, errNoAnswerYet
	}
	// Keep a slow answer, since other runs may be waiting for it too. Do not keep a refusal, whose cause a user may
	// correct at once.
	if began || apierrors.IsBadRequest(current.err) {
		l.forget(key, current)
	}
	return current.answer, current.err
}

func (l *backgroundLookups) begin(ctx context.Context, key string, read func(context.Context) (any, error)) (current *backgroundLookup, began bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if earlier := l.open[key]; earlier != nil {
		return earlier, false
	}
	current = &backgroundLookup{done: make(chan struct{})}
	l.open[key] = current
	go func() {
		l.slots <- struct{}{}
		defer func() {
			// The runner's recover does not cover this goroutine, so a panic would end the controller.
			if cause := recover(); cause != nil {
				logging.FromContext(ctx).Errorw("An image look-up panicked", zap.Any("cause", cause), zap.ByteString("stack", debug.Stack()))
				current.err = &PanicError{Cause: cause}
			}
			<-l.slots
			close(current.done)
			time.AfterFunc(keepSlowAnswer, func() { l.forget(key, current) })
		}()
		current.answer, current.err = read(ctx)
	}()
	return current, true
}

func (l *backgroundLookups) forget(key string, finished *backgroundLookup) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.open[key] == finished {
		delete(l.open, key)
	}
}

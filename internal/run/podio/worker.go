package podio

import (
	"context"
	"time"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/link"
	"weft.dev/weft/internal/run/child"
)

// Attach is a link to a worker.
type Attach struct {
	Namespace     string
	Container     child.Container
	MaxValueBytes int
	// Receive gets each report, and then one error. Any goroutine may call it.
	Receive func(link.Report, error)
}

// Link is open until it breaks or is closed. Neither method waits.
type Link interface {
	Send(link.Order)
	Close()
}

type workerLink struct {
	orders chan link.Order
	cancel context.CancelFunc
}

// Send breaks a link that is not keeping up. At most a call, its cancel and a close are ever on their way.
func (l *workerLink) Send(order link.Order) {
	select {
	case l.orders <- order:
	default:
		l.cancel()
	}
}

func (l *workerLink) Close() { l.cancel() }

func (c *client) Attach(ctx context.Context, to Attach) Link {
	const mostUnsent = 8
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	l := &workerLink{make(chan link.Order, mostUnsent), cancel}
	fromAgent, toAgent := c.open(ctx, to.Namespace, to.Container, data.AgentFile)
	context.AfterFunc(ctx, func() { _, _ = fromAgent.Close(), toAgent.Close() })
	go func() {
		for {
			select {
			case order := <-l.orders:
				_ = order.Write(toAgent) // the reader sees a broken link too
			case <-ctx.Done():
				return
			}
		}
	}()
	go func() {
		defer cancel()
		// The agent speaks first.
		silent := time.AfterFunc(dialTimeout, cancel)
		for {
			report, err := link.ReadReport(fromAgent, to.MaxValueBytes)
			silent.Stop()
			if to.Receive(report, err); err != nil {
				return
			}
		}
	}()
	return l
}

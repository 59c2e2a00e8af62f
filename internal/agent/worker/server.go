// Package worker is the agent as a worker: the one step of a TaskRun, which runs the calls that the controller sends.
//
// The calls share a container. So after each, the agent kills what it left running and deletes its files. A call runs as
// the agent's user, so this keeps tasks from disturbing each other by mistake, and is no defence against one that tries.
package worker

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/datastep"
	"weft.dev/weft/internal/agent/link"
)

// orphanedAfter is how long an idle worker waits with no link, as when Weft was uninstalled.
const orphanedAfter = time.Hour

// Worker runs calls in one container.
type Worker struct {
	Pod datastep.Pod
	// Log is the container's.
	Log io.Writer
}

// event has one of its fields set, or only conn for a link that has opened.
type event struct {
	conn   *connection
	order  *link.Order
	closed bool
	result *data.CallResult
}

// Serve takes orders until one closes the worker. If ctx ends, as at an eviction, the running call is stopped and not
// reported, so that it fails with the pod's own reason.
func (w Worker) Serve(ctx context.Context, socket string) error {
	if err := adoptOrphans(); err != nil {
		return err
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	defer listener.Close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s := &server{runner: newRunner(w), state: link.Report{Boot: rand.Text()[:12]}, links: map[*connection]bool{}, events: make(chan event)}
	defer s.stop()
	go s.accept(ctx, listener.(*net.UnixListener))
	for orphaned := time.NewTimer(orphanedAfter); ; orphaned.Reset(orphanedAfter) {
		select {
		case <-ctx.Done():
			return errors.New("the worker was told to stop")
		case <-orphaned.C:
			if len(s.links) == 0 && s.state.Idle() {
				return fmt.Errorf("no controller has reached the worker for %s", orphanedAfter)
			}
		case happened := <-s.events:
			if exit := s.handle(ctx, happened); exit {
				return nil
			}
		}
	}
}

// server is the state of Serve's loop.
type server struct {
	runner *runner
	state  link.Report
	// links may be several, since that of a controller that has died can stay open for minutes.
	links  map[*connection]bool
	events chan event
	// cancel stops the latest call.
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func (s *server) handle(ctx context.Context, happened event) (exit bool) {
	switch {
	case ctx.Err() != nil:
	case happened.result != nil:
		s.state.Result = happened.result
		s.broadcast()
	case happened.closed:
		delete(s.links, happened.conn)
		happened.conn.close()
	case happened.order == nil:
		s.links[happened.conn] = true
		happened.conn.send(s.state)
	default:
		var action link.Action
		switch s.state, action = s.state.Take(*happened.order); action {
		case link.Answer:
			s.broadcast()
		case link.Start:
			s.start(ctx, *happened.order.Call)
		case link.Stop:
			s.cancel()
		case link.Exit:
			return true
		}
	}
	return false
}

func (s *server) start(ctx context.Context, call data.Call) {
	callCtx, cancel := context.WithCancel(ctx)
	s.cancel = cancel
	s.running.Go(func() {
		defer cancel()
		s.post(ctx, event{result: s.runner.run(callCtx, call)})
	})
}

func (s *server) broadcast() {
	for conn := range s.links {
		conn.send(s.state)
	}
}

func (s *server) post(ctx context.Context, happened event) {
	select {
	case s.events <- happened:
	case <-ctx.Done():
	}
}

func (s *server) stop() {
	s.running.Wait()
	for conn := range s.links {
		conn.close()
	}
}

func (s *server) accept(ctx context.Context, listener *net.UnixListener) {
	for {
		socket, err := listener.AcceptUnix()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // as when a call has used up the files that may be open
			time.Sleep(100 * time.Millisecond)
		case isFromOutside(socket):
			go s.read(ctx, newConnection(socket))
		default:
			_ = socket.Close()
		}
	}
}

func (s *server) read(ctx context.Context, conn *connection) {
	s.post(ctx, event{conn: conn})
	for in := bufio.NewReader(conn.socket); ; {
		order, err := link.ReadOrder(in)
		if err != nil {
			s.post(ctx, event{conn: conn, closed: true})
			return
		}
		s.post(ctx, event{conn: conn, order: &order})
	}
}

// connection sends reports in the background, so that a link which nobody reads holds up no other.
type connection struct {
	socket net.Conn
	// unsent has the newest report, which replaces any earlier one.
	unsent chan link.Report
}

func newConnection(socket net.Conn) *connection {
	c := &connection{socket, make(chan link.Report, 1)}
	go func() {
		for report := range c.unsent {
			_ = report.Write(socket) // the reader sees a broken link too
		}
	}()
	return c
}

func (c *connection) send(report link.Report) {
	select {
	case <-c.unsent:
	default:
	}
	c.unsent <- report
}

func (c *connection) close() {
	close(c.unsent)
	_ = c.socket.Close()
}

package link

import (
	"context"
	"errors"
	"io"
	"math"
	"net"
	"time"

	"weft.dev/weft/internal/core/plan"
)

// AwaitInputs listens on a socket until the controller has sent the inputs.
func AwaitInputs(ctx context.Context, socket string) ([]byte, error) {
	return listen(ctx, socket, func(conn io.ReadWriter) ([]byte, bool) {
		payload, err := call(conn, frame{frameType: wantInputs}, inputs, math.MaxInt32)
		return payload, err == nil
	})
}

// Offer listens on a socket until the controller has the results in its journal, however long it is down.
func Offer(ctx context.Context, socket string, values map[string]plan.Value) error {
	payload := []byte(plan.MapOf(values).JSON())
	hello := frame{offer, []byte(digestOf(payload))}
	_, err := listen(ctx, socket, func(conn io.ReadWriter) (_ []byte, released bool) {
		if err := hello.write(conn); err != nil {
			return nil, false
		}
		request, err := readFrame(conn, 0)
		if err == nil && request.frameType == get {
			_ = frame{results, payload}.write(conn) // if that fails, the controller dials again
		}
		return nil, err == nil && request.frameType == release
	})
	return err
}

// listen serves dials until one is finished. They are served side by side, since a controller that dies in the middle of
// one may leave it open for minutes.
func listen(ctx context.Context, socket string, serve func(io.ReadWriter) (payload []byte, finished bool)) ([]byte, error) {
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	finished := make(chan []byte, 1)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				cancel(err)
				return
			}
			go func() {
				defer conn.Close()
				if payload, ok := serve(conn); ok {
					confirm(conn)
					select {
					case finished <- payload:
					default:
					}
				}
			}()
		}
	}()
	select {
	case payload := <-finished:
		return payload, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// confirm sends done, and waits a moment for the controller to hang up. The step's end would kill Relay with the frame unsent.
func confirm(conn net.Conn) {
	const patience = time.Second
	_ = conn.SetDeadline(time.Now().Add(patience))
	if err := (frame{frameType: done}).write(conn); err == nil {
		_, _ = io.Copy(io.Discard, conn)
	}
}

// Relay connects the streams of pods/exec to the agent's socket. The controller dials when the step before has ended, which
// may be a little before the agent listens.
func Relay(socket string, in io.Reader, out io.Writer) error {
	const patience, interval = 2 * time.Second, 10 * time.Millisecond
	conn, err := net.Dial("unix", socket)
	for deadline := time.Now().Add(patience); err != nil && time.Now().Before(deadline); {
		time.Sleep(interval)
		conn, err = net.Dial("unix", socket)
	}
	if err != nil {
		return frame{frameType: absent}.write(out)
	}
	defer conn.Close()
	go func() {
		_, _ = io.Copy(conn, in) // however that ends, the controller has hung up
		_ = conn.Close()
	}()
	if _, err := io.Copy(out, conn); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}

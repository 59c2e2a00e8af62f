package link

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"weft.dev/weft/internal/core/plan"
)

// newSocket avoids t.TempDir, whose path may be too long for a socket.
func newSocket(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "link") //nolint:usetesting // see above
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return filepath.Join(dir, "link")
}

type stream struct {
	io.Reader
	io.Writer
}

// dial goes through Relay, and breaks the stream after the agent has sent some bytes.
func dial(socket string, request Request, breakAfter int64) (Reply, error) {
	controller, relay := net.Pipe()
	defer controller.Close()
	go func() { _, _ = Relay(socket, relay, relay), relay.Close() }()
	return Exchange(stream{io.LimitReader(controller, breakAfter), controller}, request)
}

const unbroken = 1 << 30

func TestResultsAreOfferedUntilTheJournalHasThem(t *testing.T) {
	socket, ended := newSocket(t), make(chan error, 1)
	values := map[string]plan.Value{"list": plan.Text(strings.Repeat("\x00é", 100_000))}
	go func() { ended <- Offer(t.Context(), socket, values) }()

	request := Request{MaxValueBytes: 1 << 20}
	for _, breakAfter := range []int64{0, 3, 40, 73, 5000} {
		if reply, err := dial(socket, request, breakAfter); err == nil || errors.Is(err, ErrProtocol) {
			t.Errorf("a stream that broke after %d bytes gave %.40v, %v; want an error that is worth another dial", breakAfter, reply, err)
		}
	}
	// A new leader reads them again, and one that has stored other results does not release the step.
	for _, request.Stored = range []string{"", "", "another digest"} {
		reply, err := dial(socket, request, unbroken)
		if err != nil || !reply.Results["list"].Equal(values["list"]) || len(ended) > 0 {
			t.Fatalf("got %.40v, %v, and the step has ended %d times", reply, err, len(ended))
		}
		request.Stored = reply.Digest
	}
	if reply, err := dial(socket, request, unbroken); errors.Join(err, <-ended) != nil || reply.Digest != "" {
		t.Errorf("the release gave %.40v, %v", reply, err)
	}
}

func TestInputsArriveWhole(t *testing.T) {
	socket, want, got := newSocket(t), bytes.Repeat([]byte("input "), 500_000), make(chan []byte, 1)
	go func() {
		received, _ := AwaitInputs(t.Context(), socket)
		got <- received
	}()
	request := Request{Inputs: func() []byte { return want }}
	if _, err := dial(socket, request, 2); err == nil {
		t.Error("a broken stream gave no error")
	}
	if _, err := dial(socket, request, unbroken); err != nil || !bytes.Equal(<-got, want) {
		t.Errorf("the inputs differ, or: %v", err)
	}
}

func framesOf(frames ...frame) []byte {
	var sent bytes.Buffer
	for _, f := range frames {
		_ = f.write(&sent) // it is in memory
	}
	return sent.Bytes()
}

func offering(payload string) []byte {
	return framesOf(frame{offer, []byte(digestOf([]byte(payload)))}, frame{results, []byte(payload)})
}

var forged = map[string][]byte{
	"another version":        {2, byte(offer), 0, 0, 0, 0},
	"a huge first frame":     {version, byte(offer), 255, 255, 255, 255},
	"huge results":           append(framesOf(frame{offer, []byte("x")}), version, byte(results), 127, 0, 0, 0),
	"the wrong digest":       framesOf(frame{offer, []byte("x")}, frame{results, []byte("{}")}),
	"results out of turn":    framesOf(frame{results, []byte("{}")}),
	"inputs that it has not": framesOf(frame{frameType: wantInputs}),
	"a list":                 offering("[]"),
	"no JSON":                offering("{"),
}

func TestAForgedFrameIsAProtocolError(t *testing.T) {
	for name, sent := range forged {
		if _, err := Exchange(stream{bytes.NewReader(sent), io.Discard}, Request{MaxValueBytes: 100}); !errors.Is(err, ErrProtocol) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func FuzzExchange(f *testing.F) {
	f.Add(offering(`{"a": [1, {"b": "c"}]}`))
	for _, sent := range forged {
		f.Add(sent)
	}
	f.Fuzz(func(t *testing.T, sent []byte) {
		reply, err := Exchange(stream{bytes.NewReader(sent), io.Discard}, Request{MaxValueBytes: 100})
		if reply.Digest != "" && (err != nil || !bytes.Contains(sent, []byte(reply.Digest))) {
			t.Errorf("took %v, which was not offered (%v)", reply, err)
		}
	})
}

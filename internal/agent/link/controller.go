package link

import (
	"crypto/sha256"
	"fmt"
	"io"

	"weft.dev/weft/internal/core/plan"
)

// Request is what the controller brings to a dial.
type Request struct {
	// Inputs is called if the agent waits for them. It is nil for a task whose inputs are all in its TaskRun.
	Inputs func() []byte
	// Stored is the digest of the results that the journal has, if any.
	Stored string
	// MaxValueBytes bounds the results.
	MaxValueBytes int
}

// Reply is what a dial brought.
type Reply struct {
	// Results and Digest are set if the agent had results that are not stored yet.
	Results map[string]plan.Value
	Digest  string
	// Busy is set if the step runs and does not wait for the controller, as while it moves files.
	Busy bool
	// InputsSent is set if the agent waited for its inputs, and now has them.
	InputsSent bool
}

// Exchange is the controller's side of one dial. It is safe to repeat.
func Exchange(conn io.ReadWriter, request Request) (Reply, error) {
	hello, err := readFrame(conn, smallPayload)
	switch {
	case err != nil:
	case hello.frameType == absent:
		return Reply{Busy: true}, nil
	case hello.frameType == wantInputs && request.Inputs != nil:
		_, err = call(conn, frame{inputs, request.Inputs()}, done, 0)
		return Reply{InputsSent: err == nil}, err
	case hello.frameType == offer && request.Stored != "" && string(hello.payload) == request.Stored:
		_, err = call(conn, frame{frameType: release}, done, 0)
	case hello.frameType == offer:
		return getResults(conn, string(hello.payload), request.MaxValueBytes)
	default:
		err = fmt.Errorf("%w: it began with a frame of type %d", ErrProtocol, hello.frameType)
	}
	return Reply{}, err
}

func maxResultsFrame(maxValueBytes int) int {
	// JSON takes up to six bytes for one, as in \u0000. The rest is for names, and a call's plain results and log.
	const escaped, rest = 6, 128 << 10
	return escaped*maxValueBytes + rest
}

func getResults(conn io.ReadWriter, digest string, maxValueBytes int) (Reply, error) {
	payload, err := call(conn, frame{frameType: get}, results, maxResultsFrame(maxValueBytes))
	if err != nil {
		return Reply{}, err
	}
	if digestOf(payload) != digest {
		return Reply{}, fmt.Errorf("%w: its results do not have the digest that it offered", ErrProtocol)
	}
	var value plan.Value
	if err := value.UnmarshalJSON(payload); err != nil || value.Kind != plan.Map {
		return Reply{}, fmt.Errorf("%w: its results are not a JSON object", ErrProtocol)
	}
	return Reply{Results: value.Fields, Digest: digest}, nil
}

func digestOf(payload []byte) string { return fmt.Sprintf("%x", sha256.Sum256(payload)) }

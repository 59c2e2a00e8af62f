// Package link is the protocol between the controller and the agent in a task's pod. It carries what is too large for a
// TaskRun: inputs on the way in, and results on the way out.
//
// The controller dials by running Relay in the step's container, through pods/exec. Relay only copies bytes to the unix
// socket on which the step's own process listens, so a broken stream loses nothing. The agent speaks first, and each dial
// has one exchange:
//
//	agent                    controller
//	wantInputs               inputs, then the agent's done
//	offer, with a digest     get, then the agent's results
//	offer, with a digest     release, then the agent's done, once the journal has the results with that digest
//	absent                   nothing: Relay says this if no agent listens
//
// A worker's link has many exchanges, which worker.go describes.
//
// A pod is untrusted, so the controller bounds every frame that it reads.
package link

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

const version = 1

type frameType byte

const (
	absent frameType = iota + 1
	wantInputs
	inputs
	offer
	get
	results
	release
	done
	order
	report
)

// A frame is a header, and then its payload. The header has the version, the type, and the payload's length in four bytes.
type frame struct {
	frameType
	payload []byte
}

const (
	headerBytes = 6
	// smallPayload bounds every frame but inputs and results.
	smallPayload = 128
)

// ErrProtocol marks what no agent of this release would send. Dialling again does not help.
var ErrProtocol = errors.New("the step does not follow the link's protocol")

func (f frame) write(w io.Writer) error {
	// One write, since each is a message of its own on the way through the API server.
	_, err := w.Write(append(binary.BigEndian.AppendUint32([]byte{version, byte(f.frameType)}, uint32(len(f.payload))), f.payload...))
	return err
}

func readFrame(r io.Reader, maxPayload int) (frame, error) {
	var header [headerBytes]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return frame{}, err
	}
	length := int64(binary.BigEndian.Uint32(header[2:]))
	switch {
	case header[0] != version:
		return frame{}, fmt.Errorf("%w: a frame has version %d, and not %d", ErrProtocol, header[0], version)
	case length > int64(maxPayload):
		return frame{}, fmt.Errorf("%w: a frame has %d bytes, over the limit of %d", ErrProtocol, length, maxPayload)
	}
	f := frame{frameType(header[1]), make([]byte, length)}
	_, err := io.ReadFull(r, f.payload)
	return f, err
}

// call sends a frame, and reads the answer, which must be of one type.
func call(conn io.ReadWriter, request frame, want frameType, maxPayload int) ([]byte, error) {
	if err := request.write(conn); err != nil {
		return nil, err
	}
	answer, err := readFrame(conn, maxPayload)
	if err == nil && answer.frameType != want {
		err = fmt.Errorf("%w: it answered with a frame of type %d", ErrProtocol, answer.frameType)
	}
	return answer.payload, err
}

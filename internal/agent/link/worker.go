package link

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"

	"weft.dev/weft/internal/agent/data"
)

// A worker's link stays open. The agent sends a Report when the link opens, when a call ends, and in answer to an Order
// that changes nothing. So the controller may send any Order again, on any link.

// Order is what the controller asks of a worker. With neither Call nor Close, it cancels the call.
type Order struct {
	// Boot identifies the agent's process, since Tekton makes a missing pod again.
	Boot string `json:"boot"`
	// Number counts the worker's calls from 1.
	Number int        `json:"number"`
	Call   *data.Call `json:"call,omitempty"`
	// Close ends a worker whose last call was Number.
	Close bool `json:"close,omitempty"`
}

// Report is a worker's state.
type Report struct {
	Boot string `json:"boot"`
	// Number is that of the last call that it took, or 0. Result is set once that has ended, and is kept until the next Order
	// that it takes, which the controller sends only once the journal has the result.
	Number int              `json:"number,omitempty"`
	Result *data.CallResult `json:"result,omitempty"`
}

// Idle reports whether the worker runs no call.
func (r Report) Idle() bool { return r.Number == 0 || r.Result != nil }

// Action is what an agent must do about an Order.
type Action int

// The actions.
const (
	// Answer sends the Report.
	Answer Action = iota
	Start
	Stop
	Exit
)

// Take returns the worker's state after an Order. It takes each call once, and only in order.
func (r Report) Take(order Order) (Report, Action) {
	isLast, isNext := order.Number == r.Number, order.Number == r.Number+1 && r.Idle()
	switch {
	case order.Boot != r.Boot:
	case order.Close:
		if isLast && r.Idle() {
			return r, Exit
		}
	case order.Call != nil:
		if isNext {
			return Report{Boot: r.Boot, Number: order.Number}, Start
		}
	// The cancel has overtaken its call, which an earlier leader may yet send.
	case isNext:
		return Report{Boot: r.Boot, Number: order.Number, Result: &data.CallResult{Failure: "cancelled before it started", Cancelled: true}}, Answer
	case isLast && !r.Idle():
		return r, Stop
	}
	return r, Answer
}

// Write sends the Order.
func (o Order) Write(w io.Writer) error { return writeJSON(w, order, o) }

// Write sends the Report.
func (r Report) Write(w io.Writer) error { return writeJSON(w, report, r) }

func writeJSON[T Order | Report](w io.Writer, kind frameType, message T) error {
	payload, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return frame{kind, payload}.write(w)
}

// ReadOrder is the agent's side.
func ReadOrder(r io.Reader) (Order, error) { return readJSON[Order](r, order, math.MaxInt32) }

// ErrAbsent means that the worker's agent does not listen, as just before it starts.
var ErrAbsent = errors.New("the agent is not listening")

// ReadReport is the controller's side.
func ReadReport(r io.Reader, maxValueBytes int) (Report, error) {
	read, err := readJSON[Report](r, report, maxResultsFrame(maxValueBytes))
	const longestBoot = 64
	if err == nil && (read.Boot == "" || len(read.Boot) > longestBoot || read.Number < 0) {
		err = fmt.Errorf("%w: its report has no valid boot ID and number", ErrProtocol)
	}
	return read, err
}

func readJSON[T Order | Report](r io.Reader, want frameType, maxPayload int) (message T, _ error) {
	f, err := readFrame(r, maxPayload)
	switch {
	case err != nil:
		return message, err
	case f.frameType == absent:
		return message, ErrAbsent
	case f.frameType != want || json.Unmarshal(f.payload, &message) != nil:
		return message, fmt.Errorf("%w: it sent a frame of type %d that cannot be read", ErrProtocol, f.frameType)
	default:
		return message, nil
	}
}

// WorkerSocket names a worker's socket. It is an abstract one, which no task can delete.
func WorkerSocket(worker string) string { return "@weft/" + worker }

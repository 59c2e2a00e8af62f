package resolve

import "fmt"

// NotYetError says that nothing is wrong, but that a look-up has no answer yet. The runner tries again about once a
// second, for as long as a node waits for it.
type NotYetError struct {
	// Note is shown in the run's status, such as "waiting for build".
	Note string
}

func (e *NotYetError) Error() string { return e.Note }

// PanicError says that a look-up panicked in the background. That is a fault of Weft's, and the log has the stack.
type PanicError struct{ Cause any }

func (e *PanicError) Error() string { return fmt.Sprint(e.Cause) }

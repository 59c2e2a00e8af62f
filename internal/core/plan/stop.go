package plan

// Mode is how hard a node stops.
type Mode int

// The modes, mildest first. Their numbers are stored in journals.
const (
	Continue Mode = iota
	// Drain starts no new part, and lets those that have started finish. With the State Cancelled it comes from outside
	// the run, and applies at any depth.
	Drain
	// Cancel also cancels what runs, at any depth. Finally still runs.
	Cancel
	// Abort cancels Finally too.
	Abort
)

// Stop says that a node is stopping, and why. The zero Stop is none.
type Stop struct {
	Mode Mode `json:"mode"`
	// State, if set, is the node's final state, whatever its Finish says.
	State   State  `json:"state,omitempty"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Spares is set for a Cancel that leaves Uninterruptible nodes running.
	Spares bool `json:"spares,omitempty"`
}

// IsGraceful reports whether the stop is a drain that was asked for from outside, as by Tekton's StoppedRunFinally.
func (s Stop) IsGraceful() bool { return s.Mode == Drain && s.State == Cancelled }

// Covers reports whether the stop ends the node as another would, and is at least as hard.
func (s Stop) Covers(other Stop) bool { return s.State == other.State && s.Mode >= other.Mode }

package compile

import "weft.dev/weft/internal/core/plan"

// Preview is set on a Source whose plan is only walked, as by `tkn weft plan`, and never run.
type Preview struct {
	// AssumeInputs is set where no run is given, so that a missing param or workspace is not an error.
	AssumeInputs bool
}

// Undecided is the body of a node in a preview, where the real one depends on a result or on the cluster.
// A migration treats it as a body that does not fit the records.
type Undecided struct {
	// Body is what follows, as far as that can be told. It may be nil.
	plan.Body
	// If lists the conditions that could not be tested.
	If []string
	// Why says what else is not known.
	Why string
	// Each, if set instead of Body, represents every iteration of a loop.
	Each *plan.Node
}

// StandIn takes the place, in a preview's text, of a value that only a run would know.
const StandIn = "\uFFFC"

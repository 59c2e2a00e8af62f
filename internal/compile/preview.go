package compile

// Preview lets a plan give plan.Undecided.
type Preview struct {
	// AssumeInputs is set where no run is given, so that a missing param or workspace is no fault.
	AssumeInputs bool
}

// StandIn takes the place, in a preview's text, of a value that takes a run.
const StandIn = "\uFFFC"

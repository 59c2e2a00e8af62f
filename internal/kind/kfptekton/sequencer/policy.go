package sequencer

import "fmt"

// Policy says which verdicts fail the sequencer. With the zero Policy none does.
type Policy struct {
	ErrorOnNoMatch bool
	FailOnError    bool
}

// ParsePolicy reads a skippingPolicy and an errorPolicy, either of which may be empty.
func ParsePolicy(skipping, onError string) (Policy, error) {
	policy := Policy{ErrorOnNoMatch: skipping == "errorOnNoMatch", FailOnError: onError == "failOnError"}
	switch {
	case !policy.ErrorOnNoMatch && skipping != "" && skipping != "skipOnNoMatch":
		return Policy{}, fmt.Errorf("skippingPolicy: %.50q is not a policy; use skipOnNoMatch or errorOnNoMatch", skipping)
	case !policy.FailOnError && onError != "" && onError != "continueOnError":
		return Policy{}, fmt.Errorf("errorPolicy: %.50q is not a policy; use continueOnError or failOnError", onError)
	}
	return policy, nil
}

// Fails reports whether a sequencer that ends with this status has failed.
func (p Policy) Fails(status Status) bool {
	return status == Skipped && p.ErrorOnNoMatch || status == Failed && p.FailOnError
}

package compiletest

import (
	"weft.dev/weft/internal/core/plan"
)

// Fingerprint gives a body's, in a namespace that has nothing that it names.
func Fingerprint(body plan.Reusable) (plan.Fingerprint, error) {
	description, err := body.Describe(plan.Facts{Answer: func(plan.Request) []byte { return []byte("{}") }})
	return description.Fingerprint, err
}

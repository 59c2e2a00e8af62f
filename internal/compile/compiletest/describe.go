package compiletest

import (
	"weft.dev/weft/internal/core/plan"
)

// Fingerprint returns a body's fingerprint, as in a namespace where nothing that it names exists.
func Fingerprint(body plan.Reusable) (plan.Fingerprint, error) {
	description, err := body.Describe(plan.Facts{Answer: func(plan.Request) []byte { return []byte("{}") }})
	return description.Fingerprint, err
}

// Package limits_test feeds each stated limit, at its default, an input that is far over it.
package limits_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

type refusal struct {
	name string
	// says is the part of the message that names the limit.
	says string
	// provoke gives the message.
	provoke func(t *testing.T) string
}

var refusals = slices.Concat(graphRefusals, kindRefusals, formatRefusals, fileRefusals)

func TestRefusedByName(t *testing.T) {
	for _, r := range refusals {
		t.Run(r.name, func(t *testing.T) {
			if message := r.provoke(t); !strings.Contains(message, r.says) {
				t.Errorf("got %.500q, want a refusal that says %q", message, r.says)
			}
		})
	}
}

// numbered repeats a format, in which %[1]d counts from 0 and %[2]d from 1.
func numbered(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i, i+1)
	}
	return text.String()
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

// The ways in which YAML's aliases multiply.
var (
	listBomb  = "a0: &a0 [x]\n" + numbered(12, "a%[2]d: &a%[2]d ["+strings.Repeat("*a%[1]d,", 10)+"]\n")
	mergeBomb = "a0: &a0 {x: 1}\n" + numbered(12, "a%[2]d: &a%[2]d {<<: ["+strings.Repeat("*a%[1]d,", 10)+"]}\n") + "<<: *a12\n"
	textBomb  = "a: &a " + strings.Repeat("x", 200_000) + "\nb: [" + strings.Repeat("*a,", 10_000) + "]\n"
)

const selfMerge = "&a\n<<: *a\n"

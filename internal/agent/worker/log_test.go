package worker

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheAgentsMessageStartsALine(t *testing.T) {
	var out strings.Builder
	log := &containerLog{out: &out}
	fmt.Fprint(log, "no newline")
	fmt.Fprintln(ownLines{log}, "stored")
	fmt.Fprintln(ownLines{log}, "again")
	if want := "no newline\nstored\nagain\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

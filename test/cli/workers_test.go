package cli_test

import (
	"testing"

	"weft.dev/weft/internal/cli/output"
)

func TestItemsInWorkers(t *testing.T) {
	s := newShell(t)
	run := s.startFile("workers.yaml")
	s.until("describe "+run+" each[b]", `^0 +Running .* worker pooled-worker-`)
	s.run("why "+run+" other", "waits for a worker")
	s.run("scale " + run + " 2")
	s.until("describe "+run+" other", `^Status: +Succeeded`)

	s.run("cancel " + run)
	s.FinishedCustomRun(run)
	s.expectLines(s.run("logs "+run), "[each[a] : first] item a", "[each[a] : last] no newline", "[each[b] : first] item b", "[other : main] other")
	s.run("why "+run+" each[b]", "^Its log ends:\n +item b$")
	if attempts := decode[struct{ Node output.Node }](s, "describe "+run+" each[a]").Node.Attempts; len(attempts) != 1 || attempts[0].Kind != "Call" || attempts[0].Worker == "" {
		t.Errorf("the attempts are %+v", attempts)
	}
}

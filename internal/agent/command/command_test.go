package command

import (
	"context"
	"os"
	"syscall"
	"testing"
)

func TestTheExitCodeTellsASignalFromAFailure(t *testing.T) {
	for name, test := range map[string]struct {
		signalled  bool
		code, want int
	}{
		"a failure":                   {false, 1, 1},
		"an evicted worker":           {true, 1, 143},
		"a sidecar that ends cleanly": {true, 0, 0},
	} {
		got := untilSignalled(func(ctx context.Context) int {
			if test.signalled {
				if err := syscall.Kill(os.Getpid(), syscall.SIGTERM); err != nil {
					t.Fatal(err)
				}
				<-ctx.Done()
			}
			return test.code
		})
		if got != test.want {
			t.Errorf("%s: got %d, want %d", name, got, test.want)
		}
	}
}

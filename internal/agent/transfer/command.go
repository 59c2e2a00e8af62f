// Package transfer moves a KFP task's artifacts between its pod and object storage. It is separate from the launcher so that the
// launcher stays small, and the user's step never has the credentials.
package transfer

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"weft.dev/weft/internal/agent/launcher"
)

const usage = `Transfer moves a KFP task's artifacts. Weft's controller writes its command lines:
  transfer download|upload SHARED_DIR RESULT_FILE SECRET_DIR`

// Main runs a command line, and returns its exit code.
func Main(args []string) int {
	directions := map[string]func(*store, context.Context) error{"download": (*store).downloadInputs, "upload": (*store).uploadOutputs}
	if len(args) != 4 || directions[args[0]] == nil {
		fmt.Fprintln(os.Stderr, usage)
		return 2
	}
	// The user's step writes its outputs among these folders, and may run as any user.
	syscall.Umask(0)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	pod := launcher.Pod{SharedDir: args[1], ResultFile: args[2]}
	s, err := newStore(pod, args[3], defaultTiming)
	if err == nil {
		defer s.close()
		err = directions[args[0]](s, ctx)
	}
	return pod.Report("transfer", err)
}

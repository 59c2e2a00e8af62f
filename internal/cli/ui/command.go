// Package ui is the ui command: a web view of runs, served on loopback with the user's own credentials.
//
// Each page is rendered here, from the tables of describe and the drawings of report. One script fetches the page again to keep
// it live. A button runs the CLI's own command, so both check and refuse alike.
package ui

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"weft.dev/weft/internal/cli/command"
)

// Command returns the ui command.
func Command(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "See and steer runs in a browser",
		Long:  "See and steer runs in a browser. The pages are served on this machine alone, with your own\nrights, until Ctrl-C. The link that it prints works once.",
		Args:  cobra.NoArgs,
	}
	port := cmd.Flags().Uint16("port", 0, "the port on 127.0.0.1 (default: any that is free)")
	noBrowser := cmd.Flags().Bool("no-browser", false, "only print the link")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		c, err := env.Connect()
		if err != nil {
			return err
		}
		listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", *port))
		if err != nil {
			return fmt.Errorf("%w; choose another --port, or leave it out", err)
		}
		guard := newGuard(listener.Addr().String())
		web := &http.Server{
			Handler: guard.around(newServer(env, c, guard.base)), ReadHeaderTimeout: time.Minute,
			BaseContext: func(net.Listener) context.Context { return ctx },
		}
		defer context.AfterFunc(ctx, func() { _ = web.Close() })()
		env.Printf("Open %s", guard.link())
		if !*noBrowser {
			openBrowser(guard.link())
		}
		if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	}
	return cmd
}

// openBrowser may fail, as over SSH. The link has been printed.
func openBrowser(link string) {
	opener := map[string][]string{"darwin": {"open"}, "windows": {"rundll32", "url.dll,FileProtocolHandler"}}[runtime.GOOS]
	if opener == nil {
		opener = []string{"xdg-open"}
	}
	go func() { _ = exec.Command(opener[0], append(opener[1:], link)...).Run() }()
}

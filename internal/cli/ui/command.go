// Package ui is the ui command: a web view of runs, served on loopback with the user's own credentials.
//
// Each page is rendered here, from the tables of describe and the drawings of report. One script fetches the page again to keep
// it live. A button runs the CLI's own command, so both check and refuse alike.
package ui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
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
			defer openBrowser(guard.link())()
		}
		if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	}
	return cmd
}

// openBrowser passes the link in a private file, since other users can read a program's arguments. It may fail, as over SSH,
// but the link has been printed.
func openBrowser(link string) (cleanUp func()) {
	file, err := os.CreateTemp("", "tkn-weft-*.html")
	if err != nil {
		return func() {}
	}
	fmt.Fprintf(file, `<meta http-equiv="refresh" content="0; url=%s">`, link)
	file.Close()
	opener := cmp.Or(map[string]string{"darwin": "open", "windows": "explorer"}[runtime.GOOS], "xdg-open")
	go func() { _ = exec.Command(opener, file.Name()).Run() }()
	return func() { _ = os.Remove(file.Name()) }
}

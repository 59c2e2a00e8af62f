// Package podexec runs a command in a pod's container, for the controller's link and for the CLI.
package podexec

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/httpstream" //nolint:staticcheck // this version of client-go returns its error
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"

	"weft.dev/weft/internal/core/plain"
)

// Client runs commands through one API server.
type Client struct {
	Config *rest.Config
	Core   corev1client.CoreV1Interface
}

// Command is what to run, and where.
type Command struct {
	Namespace, Pod, Container string
	Args                      []string
}

// Run runs a command to its end. If the command fails, the error is what it wrote to its standard error.
func (c Client) Run(ctx context.Context, command Command, stdin io.Reader, stdout io.Writer) error {
	options := &corev1.PodExecOptions{Container: command.Container, Command: command.Args, Stdin: true, Stdout: true, Stderr: true}
	url := c.Core.RESTClient().Get().Namespace(command.Namespace).Resource("pods").Name(command.Pod).SubResource("exec").
		VersionedParams(options, scheme.ParameterCodec).URL()
	executor, err := remotecommand.NewWebSocketExecutor(c.Config, http.MethodGet, url.String())
	if err != nil {
		return err
	}
	stderr := plain.Tail{Most: 1000}
	err = executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: stdin, Stdout: stdout, Stderr: &stderr})
	// This error hides the API server's own from errors.As.
	if upgrade, is := errors.AsType[*httpstream.UpgradeFailureError](err); is {
		return upgrade.Cause
	}
	// After a cancel, the library may still be writing to stderr.
	if err != nil && ctx.Err() == nil && stderr.String() != "" {
		return errors.New(strings.TrimSpace(stderr.String()))
	}
	return err
}

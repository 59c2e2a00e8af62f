// Package podio reads from and writes to the pods of a run's children: it dials the link, and reads the end of a log.
//
// These calls go through a kubelet, which may be slow or cut off. So each runs in the background, and no pass waits for it.
package podio

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	kubeclient "knative.dev/pkg/client/injection/kube/client"
	"knative.dev/pkg/injection"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/link"
	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/internal/kube/podexec"
	"weft.dev/weft/internal/run/child"
)

const (
	// The limits on calls at once bound the controller's connections and memory.
	maxDials, maxLogReads = 32, 32
	dialTimeout           = 2 * time.Minute
	// logTimeout bounds a read of logs, its wait for a turn included. A cancel waits for it.
	logTimeout = 3 * time.Second
)

// Interface is what a run uses. Each call returns at once, and a channel gets one answer.
type Interface interface {
	// Dial begins an exchange with the agent.
	Dial(ctx context.Context, dial Dial) <-chan Answer
	// Attach opens a link to a worker, which stays open.
	Attach(ctx context.Context, to Attach) Link
	// ReadLogs begins to read the end of some containers' logs. It gives "" for any that cannot be read.
	ReadLogs(ctx context.Context, namespace string, containers []child.Container) <-chan []string
}

// Key is the context key of the Interface, which is injected as knative's clients are.
type Key struct{}

func init() {
	injection.Default.RegisterClient(func(ctx context.Context, config *rest.Config) context.Context {
		exec := podexec.Client{Config: config, Core: kubeclient.Get(ctx).CoreV1()}
		return context.WithValue(ctx, Key{}, &client{exec: exec, dials: make(chan struct{}, maxDials), logReads: make(chan struct{}, maxLogReads)})
	})
}

// Get returns the Interface that all runs share.
func Get(ctx context.Context) Interface { return ctx.Value(Key{}).(Interface) }

type client struct {
	exec            podexec.Client
	dials, logReads chan struct{}
}

// Dial is one exchange with the agent in an added step.
type Dial struct {
	Namespace string
	Container child.Container
	// Program is the agent's path in that container.
	Program string
	link.Request
}

// Answer is the end of a Dial.
type Answer struct {
	link.Reply
	Err error
}

func (c *client) Dial(ctx context.Context, dial Dial) <-chan Answer {
	answer := make(chan Answer, 1)
	go func() {
		c.dials <- struct{}{}
		defer func() { <-c.dials }()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), dialTimeout)
		defer cancel()
		reply, err := c.exchange(ctx, dial)
		answer <- Answer{reply, err}
	}()
	return answer
}

// open runs the agent's relay in a container. The caller must close both streams.
func (c *client) open(ctx context.Context, namespace string, container child.Container, program string) (fromAgent io.ReadCloser, toAgent io.WriteCloser) {
	stdin, toAgent := io.Pipe()
	fromAgent, stdout := io.Pipe()
	go func() {
		command := podexec.Command{Namespace: namespace, Pod: container.Pod, Container: container.Name, Args: []string{program, data.CommandLink}}
		err := cmp.Or(c.exec.Run(ctx, command, stdin, stdout), errors.New("the step closed the link"))
		_, _ = stdout.CloseWithError(err), stdin.CloseWithError(err)
	}()
	return fromAgent, toAgent
}

func (c *client) exchange(ctx context.Context, dial Dial) (link.Reply, error) {
	fromAgent, toAgent := c.open(ctx, dial.Namespace, dial.Container, dial.Program)
	defer toAgent.Close()
	defer fromAgent.Close()
	return link.Exchange(struct {
		io.Reader
		io.Writer
	}{fromAgent, toAgent}, dial.Request)
}

func (c *client) ReadLogs(ctx context.Context, namespace string, containers []child.Container) <-chan []string {
	answer := make(chan []string, 1)
	go func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), logTimeout)
		defer cancel()
		texts := make([]string, len(containers))
		var reads sync.WaitGroup
		for i, container := range containers {
			reads.Go(func() { texts[i] = c.readLog(ctx, namespace, container) })
		}
		reads.Wait()
		answer <- texts
	}()
	return answer
}

func (c *client) readLog(ctx context.Context, namespace string, container child.Container) string {
	select {
	case c.logReads <- struct{}{}:
		defer func() { <-c.logReads }()
	case <-ctx.Done():
		return ""
	}
	options := &corev1.PodLogOptions{Container: container.Name, TailLines: new(int64(data.LogLines))}
	stream, err := c.exec.Core.Pods(namespace).GetLogs(container.Pod, options).Stream(ctx)
	if err != nil {
		return ""
	}
	defer stream.Close()
	tail := plain.Tail{Most: data.LogBytes}
	_, _ = io.Copy(&tail, stream) // what came before an error is still of use
	// The kubelet answers 200 with one of these as the body, once it has removed the container.
	gone := []string{"unable to retrieve container logs for", "failed to try resolving symlinks in path", "failed to open log file"}
	if slices.ContainsFunc(gone, func(text string) bool { return strings.HasPrefix(tail.String(), text) }) {
		return ""
	}
	return tail.String()
}

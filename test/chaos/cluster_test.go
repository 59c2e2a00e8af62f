package chaos

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"

	"weft.dev/weft/test/harness"
	"weft.dev/weft/test/pidnamespace"
)

// stateVariable names the test cluster's state folder. The address and the credentials come from there too,
// so no kubeconfig can point this test at another cluster.
const stateVariable = "WEFT_CHAOS_CLUSTER"

const (
	namespacePrefix = "chaos-"
	pollEvery       = 200 * time.Millisecond
	// patience bounds each wait. A run that is still going this long after the last fault has hung.
	patience = 4 * time.Minute
)

// cluster is the test cluster, for one test.
type cluster struct {
	*harness.Clients
	t         *testing.T
	ctx       context.Context //nolint:containedctx // it lives as long as the test
	state     string
	processes pidnamespace.Namespace
	history   *history
	// helpers are the goroutines that end with ctx.
	helpers sync.WaitGroup
}

func connect(t *testing.T) *cluster {
	t.Helper()
	c := &cluster{t: t, state: os.Getenv(stateVariable), history: newHistory()}
	if c.state == "" {
		t.Skipf("%s is not set; make chaos starts the test cluster and sets it", stateVariable)
	}
	var err error
	c.processes, err = pidnamespace.Open(c.state)
	c.must(err)
	addresses, err := os.ReadFile(filepath.Join(c.state, "addresses"))
	c.must(err)
	address, _, _ := strings.Cut(string(addresses), " ")
	config, err := clientcmd.BuildConfigFromFlags("https://"+address, c.nodeFile("kubeconfig"))
	c.must(err)
	config.Timeout = 30 * time.Second
	c.Clients, err = harness.NewClients(config)
	c.must(err)

	// An interrupt fails the test in the ordinary way, so that it thaws what it froze and cleans up.
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM)
	c.ctx = ctx
	t.Cleanup(func() {
		stop()
		c.helpers.Wait()
	})
	c.watch()
	return c
}

func (c *cluster) nodeFile(name string) string { return filepath.Join(c.state, "node", name) }

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// background runs a helper, whose failure fails the test unless that is ending anyway.
func (c *cluster) background(work func() error) {
	c.helpers.Go(func() {
		if err := work(); err != nil && c.ctx.Err() == nil {
			c.t.Error(err)
		}
	})
}

// afterwards undoes something when the test ends, however it does.
func (c *cluster) afterwards(undo func(context.Context) error) {
	c.t.Cleanup(func() {
		if err := undo(context.WithoutCancel(c.ctx)); err != nil {
			c.t.Errorf("cleaning up: %v", err)
		}
	})
}

// persist repeats a call until it succeeds, since any part of the cluster may be down.
func persist(ctx context.Context, what string, call func() error) error {
	deadline := time.Now().Add(patience)
	for {
		err := call()
		if err == nil {
			return nil
		}
		if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || time.Now().After(deadline) || !sleep(ctx, pollEvery) {
			return fmt.Errorf("%s: %w", what, err)
		}
	}
}

// await waits until the history shows something.
func (c *cluster) await(what string, shows func() bool) error {
	return persist(c.ctx, "waiting for "+what, func() error {
		c.history.Lock()
		defer c.history.Unlock()
		if !shows() {
			return os.ErrDeadlineExceeded
		}
		return nil
	})
}

func sleep(ctx context.Context, duration time.Duration) (completed bool) {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}

func unless(harmless func(error) bool, err error) error {
	if harmless(err) {
		return nil
	}
	return err
}

func (c *cluster) clientFor(namespace string, object *unstructured.Unstructured) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	return c.Dynamic.Resource(resource).Namespace(namespace)
}

func (c *cluster) create(namespace string, objects ...*unstructured.Unstructured) error {
	for _, object := range objects {
		if err := persist(c.ctx, "creating "+object.GetKind()+" "+object.GetName(), func() error {
			_, err := c.clientFor(namespace, object).Create(c.ctx, object, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
			return unless(apierrors.IsAlreadyExists, err)
		}); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) delete(namespace string, object *unstructured.Unstructured) error {
	return persist(c.ctx, "deleting "+object.GetKind()+" "+object.GetName(), func() error {
		return unless(apierrors.IsNotFound, c.clientFor(namespace, object).Delete(c.ctx, object.GetName(), metav1.DeleteOptions{}))
	})
}

// newNamespace makes a namespace with what the workloads share.
func (c *cluster) newNamespace() string {
	c.t.Helper()
	name := namespacePrefix + rand.String(5)
	c.afterwards(func(ctx context.Context) error { return c.removeNamespace(ctx, name) })
	c.must(persist(c.ctx, "creating a namespace", func() error {
		_, err := c.Kube.CoreV1().Namespaces().Create(c.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		return unless(apierrors.IsAlreadyExists, err)
	}))
	shared, err := readObjects("shared", "")
	c.must(err)
	c.must(c.create(name, shared...))
	return name
}

// removeNamespace returns once the namespace is gone.
func (c *cluster) removeNamespace(ctx context.Context, name string) error {
	return persist(ctx, "deleting namespace "+name, func() error {
		namespace, err := c.Kube.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return unless(apierrors.IsNotFound, err)
		}
		if namespace.DeletionTimestamp == nil {
			if err := c.Kube.CoreV1().Namespaces().Delete(ctx, name, metav1.DeleteOptions{}); err != nil {
				return err
			}
		}
		return fmt.Errorf("it is still there: %v", namespace.Status.Conditions)
	})
}

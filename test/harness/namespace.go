package harness

import (
	"context"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// Namespace belongs to one test, and its methods fail that test on any error. Call them from that test's goroutine.
type Namespace struct {
	*Clients
	Name string
	// Timeout bounds each wait. It is long, since only a failing test uses it up.
	Timeout time.Duration

	t testing.TB
}

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

// NewNamespace creates a namespace and deletes it after the test, first logging its runs if the test failed.
func (c *Clients) NewNamespace(tb testing.TB) *Namespace {
	tb.Helper()
	prefix := notInLabel.ReplaceAllString(strings.ToLower(tb.Name()), "-")
	created, err := c.Kube.CoreV1().Namespaces().Create(tb.Context(), &corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{GenerateName: strings.Trim(prefix[:min(len(prefix), 40)], "-") + "-"},
	}, metav1.CreateOptions{})
	if err != nil {
		tb.Fatalf("creating a namespace: %v", err)
	}
	ns := &Namespace{Clients: c, Name: created.Name, Timeout: 5 * time.Minute, t: tb}
	tb.Cleanup(ns.delete)

	// Pods are refused until this ServiceAccount exists, and a bare API server has no controller to make it.
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	if _, err := c.Kube.CoreV1().ServiceAccounts(ns.Name).Create(tb.Context(), account, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		ns.Check(err)
	}
	return ns
}

func (ns *Namespace) delete() {
	// The test's own context has ended by now.
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if ns.t.Failed() {
		ns.t.Log(ns.describe(ctx))
	}
	if err := ns.Kube.CoreV1().Namespaces().Delete(ctx, ns.Name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		ns.t.Errorf("deleting namespace %s: %v", ns.Name, err)
	}
}

// For returns the same namespace for use in a subtest.
func (ns *Namespace) For(tb testing.TB) *Namespace {
	tb.Helper()
	shared := *ns
	shared.t = tb
	return &shared
}

// As returns the same namespace as another user sees it, by impersonation.
func (ns *Namespace) As(user string, groups ...string) *Namespace {
	ns.t.Helper()
	config := rest.CopyConfig(ns.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: groups}
	clients, err := NewClients(config)
	ns.Check(err)
	clients.mapper = ns.mapper
	other := *ns
	other.Clients = clients
	return &other
}

// Check ends the test if err is not nil.
func (ns *Namespace) Check(err error) {
	ns.t.Helper()
	if err != nil {
		ns.t.Fatal(err)
	}
}

package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"weft.dev/weft/test/harness"
)

// standIn takes the place of Tekton's controller in a namespace: it completes each TaskRun in one write.
type standIn struct {
	*harness.Namespace

	mutex sync.Mutex
	// created has when each TaskRun was seen, and firstChild when each run's first was.
	created    []time.Time
	firstChild map[string]time.Time
	err        error
}

// suspendTekton ends Tekton's controller until the benchmark does, and takes v1beta1 out of its TaskRun CRD.
// While that is listed, served or not, the API server calls Tekton's webhook to convert every change.
func (c *cluster) suspendTekton() {
	const name = "taskruns.tekton.dev"
	c.suspend(tektonController)
	crd, err := c.Dynamic.Resource(crds).Get(c.b.Context(), name, metav1.GetOptions{})
	must(c.b, err)
	versions, _, err := unstructured.NestedSlice(crd.Object, "spec", "versions")
	must(c.b, err)
	list := func(ctx context.Context, versions []any) {
		encoded, err := json.Marshal(versions)
		must(c.b, err)
		_, err = c.Dynamic.Resource(crds).Patch(ctx, name, types.MergePatchType, fmt.Appendf(nil, `{"spec": {"versions": %s}}`, encoded), metav1.PatchOptions{})
		must(c.b, err)
	}
	list(c.b.Context(), versions[len(versions)-1:]) // the server refuses this unless the last is the stored one
	c.b.Cleanup(func() { list(context.Background(), versions) })
}

// bareNamespace is one that Tekton's webhooks pass over.
func (c *cluster) bareNamespace() *harness.Namespace {
	ns := c.newNamespace()
	label := []byte(`{"metadata": {"labels": {"webhooks.knative.dev/exclude": "true"}}}`)
	_, err := c.Kube.CoreV1().Namespaces().Patch(c.b.Context(), ns.Name, types.MergePatchType, label, metav1.PatchOptions{})
	ns.Check(err)
	return ns
}

func (c *cluster) newStandIn() *standIn {
	const workers = 4
	s := &standIn{Namespace: c.bareNamespace(), firstChild: map[string]time.Time{}}
	ctx := c.b.Context()
	seen, pending := changes(ctx, s.Namespace, taskRuns), make(chan string, 10_000)
	go func() {
		defer close(pending)
		for change, err := range seen {
			if s.fail(err); err == nil && change.Type == watch.Added {
				s.note(change)
				pending <- change.name()
			}
		}
	}()
	for range workers {
		go func() {
			for name := range pending {
				s.fail(complete(ctx, s.Namespace, name))
			}
		}()
	}
	return s
}

func complete(ctx context.Context, ns *harness.Namespace, taskRun string) error {
	const succeeded = `{"status": {"podName": "", "conditions": [{"type": "Succeeded", "status": "True", "reason": "Succeeded"}]}}`
	err := ns.Kube.CoreV1().RESTClient().Patch(types.MergePatchType).AbsPath(fmt.Sprintf(taskRuns, ns.Name), taskRun, "status").
		SetHeader("Accept", "application/json").Body([]byte(succeeded)).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("%s was deleted before it finished", taskRun)
	}
	return err
}

func (s *standIn) note(c change) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.created = append(s.created, c.seen)
	if run := c.Object.Metadata.OwnerReferences[0].Name; s.firstChild[run].IsZero() {
		s.firstChild[run] = c.seen
	}
}

func (s *standIn) fail(err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.err == nil {
		s.err = err
	}
}

// sofar gives when each TaskRun was created, and ends the benchmark if the stand-in has failed.
func (s *standIn) sofar() []time.Time {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.Check(s.err)
	return s.created
}

func (s *standIn) firstChildOf(run string) time.Time {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.firstChild[run]
}

// finished waits for some runs to succeed, with so many TaskRuns in all.
func (s *standIn) finished(taskRuns int, runs ...string) {
	s.Eventually("the TaskRuns to be created", func() (bool, error) { return len(s.sofar()) >= taskRuns, nil })
	for _, run := range runs {
		s.SucceededCustomRun(run)
	}
	if created := len(s.sofar()); created != taskRuns {
		s.Check(fmt.Errorf("%d TaskRuns were created, and not %d", created, taskRuns))
	}
}

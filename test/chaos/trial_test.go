package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// trial is the runs that the test has started, and what it has done to them.
type trial struct {
	*cluster
	namespaces []string
	numbered   atomic.Int32
	removals   sync.WaitGroup
	calm       map[*workload]*object
	resumed    []time.Duration

	// The history's lock guards these.
	runs []*run
	done map[string]int
	// downed is the leader that a fault has killed or frozen, if one has.
	downed string
}

type run struct {
	*workload
	namespace, name string
	top             *unstructured.Unstructured
	// definition is nil if the run has none of its own, and once that has been edited or deleted.
	definition *unstructured.Unstructured
	suffered   []string
	removed    bool
}

func (tr *trial) anyNamespace() string { return tr.namespaces[rand.N(len(tr.namespaces))] }

func (tr *trial) start(w *workload, namespace string) (*run, error) {
	r := &run{workload: w, namespace: namespace, name: fmt.Sprintf("%s-%d", w.file, tr.numbered.Add(1))}
	objects, err := readObjects(w.file, r.name)
	if err != nil {
		return nil, err
	}
	if r.top = objects[len(objects)-1]; len(objects) > 1 {
		r.definition = objects[0]
	}
	r.top.SetAnnotations(map[string]string{holdAnnotation: "true"})
	if err := tr.create(namespace, objects...); err != nil {
		return nil, err
	}
	if w.stop != "" {
		tr.background(func() error { return tr.stopOnceRunning(r) })
	}
	tr.history.Lock()
	defer tr.history.Unlock()
	tr.runs = append(tr.runs, r)
	return r, nil
}

func (tr *trial) mustStart(w *workload, namespace string) *run {
	tr.t.Helper()
	r, err := tr.start(w, namespace)
	tr.must(err)
	return r
}

func (tr *trial) stopOnceRunning(r *run) error {
	if err := tr.await("a running pod of "+r.name, func() bool {
		top := tr.history.tops[r.name]
		return top != nil && len(top.all(func(o *object) bool {
			return o.Kind == pod && (o.pod.Status.Phase == corev1.PodRunning || o.pod.Spec.NodeName == "kwok")
		})) > 0
	}); err != nil {
		return err
	}
	return persist(tr.ctx, "stopping "+r.name, func() error {
		_, err := tr.clientFor(r.namespace, r.top).Patch(tr.ctx, r.name, types.MergePatchType, fmt.Appendf(nil, `{"spec":{"status":%q}}`, r.stop), metav1.PatchOptions{})
		return err
	})
}

// settle waits for every run to end or vanish, and to leave nothing behind. The audit names those that do not.
func (tr *trial) settle() {
	err := tr.await("the runs to end", func() bool {
		return !slices.ContainsFunc(tr.runs, func(r *run) bool {
			top := tr.history.tops[r.name]
			return top == nil || len(top.all((*object).isLeftOver)) > 0 || !r.removed && top.finished == 0 ||
				r.removed && len(top.all(func(o *object) bool { return o.gone == 0 })) > 0
		})
	})
	if err != nil {
		tr.t.Error(err)
	}
	tr.removals.Wait()
	tr.must(tr.ctx.Err())
}

func (tr *trial) expectFreeLocks() {
	for _, namespace := range tr.namespaces {
		if err := persist(tr.ctx, "hung: the locks of "+namespace, func() error {
			semaphores, err := tr.Weft.WeftV1alpha1().Semaphores(namespace).List(tr.ctx, metav1.ListOptions{})
			if err != nil {
				return err
			}
			for _, semaphore := range semaphores.Items {
				if tickets := slices.Concat(semaphore.Status.Holders, semaphore.Status.Queue); len(tickets) > 0 {
					return fmt.Errorf("%s still has %v", semaphore.Name, tickets)
				}
			}
			return nil
		}); err != nil {
			tr.t.Error(err)
		}
	}
}

func (tr *trial) audit() {
	tr.history.Lock()
	defer tr.history.Unlock()
	lockers := map[string][]*object{}
	for _, r := range tr.runs {
		if tr.history.tops[r.name] == nil {
			tr.t.Fatalf("the watcher never saw %s", r.name)
		}
		if r.locked != "" {
			lockers[r.namespace] = append(lockers[r.namespace], tr.history.tops[r.name].all(func(o *object) bool { return o.isChild() && within(o.job(), r.locked) })...)
		}
	}
	for _, r := range tr.runs {
		// An API server that has just started refuses all requests until it has read its roles, and Tekton takes that as final.
		if top := tr.history.tops[r.name]; top.Kind == pipelineRun && len(top.owned) == 0 && strings.Contains(top.message, `tekton-pipelines-controller" cannot get`) {
			tr.t.Logf("Tekton failed %s before it started any task, so Weft never saw it: %s", r.name, top.message)
			continue
		}
		a := audit{workload: r.workload, top: tr.history.tops[r.name], calm: tr.calm[r.workload], lockers: lockers[r.namespace], removed: r.removed}
		a.check()
		for _, promise := range a.broken {
			tr.t.Errorf("%s: %s", r.name, promise)
		}
		if len(a.broken) > 0 {
			tr.t.Logf("%s, after %q:\n%s", r.name, r.suffered, a.top.describe())
		}
	}
}

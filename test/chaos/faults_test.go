package chaos

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// fault breaks something, sees that it had its effect, and returns once the cluster is whole again.
type fault struct {
	name string
	// times is how often it happens for each hundred runs.
	times  int
	inject func(*trial)
}

var faults = []fault{
	{"leader killed", 3, (*trial).killLeader},
	{"both replicas killed", 1, (*trial).killBoth},
	{"leader frozen past its lease", 1, (*trial).freezeLeader},
	{"API server restarted", 1, (*trial).restartAPIServer},
	{"Tekton's webhook restarted", 1, (*trial).restartWebhook},
	{"quota of TaskRuns exhausted", 1, func(tr *trial) { tr.exhaustQuota("count/taskruns.tekton.dev") }},
	{"quota of Journals exhausted", 1, func(tr *trial) { tr.exhaustQuota("count/journals.weft.dev") }},
	{"lock holder's run deleted", 1, (*trial).deleteRun},
	{"namespace deleted", 1, (*trial).deleteNamespace},
}

func shuffledFaults(runs int) []fault {
	var deck []fault
	for _, f := range faults {
		deck = append(deck, slices.Repeat([]fault{f}, f.times*max(1, runs/100))...)
	}
	rand.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	return deck
}

func (tr *trial) killLeader() {
	leader := tr.leader()
	defer tr.markDown(leader)()
	died := tr.kill(weftController, leader)
	took := tr.awaitSuccessor(leader).Sub(died)
	tr.t.Logf("work resumed %.1f s after the leader's death", took.Seconds())
	tr.resumed = append(tr.resumed, took)
}

func (tr *trial) killBoth() {
	leader := tr.leader()
	pods, err := tr.readyPods(tr.ctx, weftController)
	tr.must(err)
	tr.awaitPod(tr.mustStart(locking, tr.anyNamespace())) // so that the pruner has work while both are gone
	defer tr.markDown(leader)()
	for _, name := range pods {
		tr.kill(weftController, name)
	}
	tr.awaitSuccessor(leader)
}

// freezeLeader thaws the old leader once its successor has moved the runs on, so that all it remembers is stale.
func (tr *trial) freezeLeader() {
	leader := tr.leader()
	process, err := tr.processes.Find(weftController.program, leader)
	tr.must(err)
	defer tr.markDown(leader)()
	tr.must(process.Signal(syscall.SIGSTOP))
	defer func() { tr.must(process.Signal(syscall.SIGCONT)) }()
	tr.awaitSuccessor(leader)
	sleep(tr.ctx, rand.N(8*time.Second))
}

// awaitSuccessor gives the time at which the watcher saw the next leader's first child.
func (tr *trial) awaitSuccessor(old string) (resumed time.Time) {
	tr.mustStart(locking, tr.anyNamespace()) // so that there is work, however few runs are going
	h := tr.history
	tr.must(tr.await("another leader to create a child", func() bool {
		first := slices.IndexFunc(h.objects, func(o *object) bool { return o.isChild() && h.ledSince.before(o.created) })
		if h.leader == old || first < 0 {
			return false
		}
		resumed = h.objects[first].seen
		return true
	}))
	return resumed
}

// markDown notes that a pod does no work, although the lease may still name it.
func (tr *trial) markDown(leader string) (unmark func()) {
	mark := func(name string) {
		tr.history.Lock()
		defer tr.history.Unlock()
		tr.downed = name
	}
	mark(leader)
	return func() { mark("") }
}

func (tr *trial) restartAPIServer() {
	// Across a restart, Kubernetes can finish deleting a namespace and leave its custom resources behind.
	tr.removals.Wait()
	process, err := tr.processes.Find("kube-apiserver", "")
	tr.must(err)
	request := tr.nodeFile("restart-kube-apiserver")
	tr.must(os.WriteFile(request, nil, 0o600))
	tr.must(process.Kill())
	tr.must(persist(tr.ctx, "waiting for the API server", func() error {
		if _, err := os.Stat(request); err == nil {
			return errors.New("the old one has not ended")
		}
		return tr.Kube.Discovery().RESTClient().Get().AbsPath("/readyz").Do(tr.ctx).Error()
	}))
}

func (tr *trial) restartWebhook() {
	pods, err := tr.readyPods(tr.ctx, tektonWebhook)
	tr.must(err)
	for _, name := range pods {
		tr.kill(tektonWebhook, name)
	}
	_, err = tr.readyPods(tr.ctx, tektonWebhook)
	tr.must(err)
}

func (tr *trial) exhaustQuota(counted corev1.ResourceName) {
	namespace := tr.anyNamespace()
	quotas := tr.Kube.CoreV1().ResourceQuotas(namespace)
	quota := &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Name: "exhausted"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{counted: resource.MustParse("0")}},
	}
	tr.must(persist(tr.ctx, "setting a quota", func() error {
		if _, err := quotas.Create(tr.ctx, quota, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
			return errors.Join(err, errors.New("it is not there yet"))
		}
		live, err := quotas.Get(tr.ctx, quota.Name, metav1.GetOptions{})
		if err == nil && len(live.Status.Used) == 0 {
			return errors.New("nothing has been counted")
		}
		return err
	}))
	blocked := tr.mustStart(fanOut, namespace)
	tr.must(tr.await(blocked.name+" to say that it waits for the quota", func() bool {
		top := tr.history.tops[blocked.name]
		return top != nil && strings.Contains(top.message, "exceeded quota")
	}))
	sleep(tr.ctx, 2*time.Second+rand.N(4*time.Second))
	tr.must(persist(tr.ctx, "lifting the quota", func() error {
		return unless(apierrors.IsNotFound, quotas.Delete(tr.ctx, quota.Name, metav1.DeleteOptions{}))
	}))
}

func (tr *trial) deleteRun() {
	victim := tr.startToRemove(locking, tr.anyNamespace())
	tr.awaitPod(victim)
	tr.must(tr.delete(victim.namespace, victim.top))
}

// deleteNamespace does not wait, so that the deletion meets the faults that follow.
func (tr *trial) deleteNamespace() {
	namespace := tr.newNamespace()
	var victims []*run
	for _, w := range workloads[:5] {
		victims = append(victims, tr.startToRemove(w, namespace))
	}
	tr.awaitPod(victims[0])
	tr.removals.Go(func() {
		if err := tr.removeNamespace(context.WithoutCancel(tr.ctx), namespace); err != nil {
			tr.t.Errorf("hung: %v", err)
		}
	})
}

func (tr *trial) startToRemove(w *workload, namespace string) *run {
	r := tr.mustStart(w, namespace)
	tr.history.Lock()
	defer tr.history.Unlock()
	r.removed = true
	return r
}

func (tr *trial) awaitPod(r *run) {
	tr.must(tr.await("a pod of "+r.name, func() bool {
		top := tr.history.tops[r.name]
		return top != nil && len(top.all(ofKind(pod))) > 0
	}))
}

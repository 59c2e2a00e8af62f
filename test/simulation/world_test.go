package simulation

import (
	"container/heap"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

const namespace = "simulated"

const (
	// patience is how long a simulation may last.
	patience = 20 * time.Minute
	// lostStatusPatience is added for each TaskRun that never has a status. Weft gives Tekton five minutes to start one.
	lostStatusPatience = 6 * time.Minute
)

// world is one simulation. Only one thing in it happens at a time, in the order of its agenda.
type world struct {
	*scenario
	server
	began, now, end time.Time
	agenda          agenda
	scheduled       int
	streams         map[string]*rand.PCG
	// queued is signalled when a work queue hands out a key.
	queued chan struct{}

	replicas []*replica
	// leader has the lease. Others may still think that they do.
	leader *replica
	// running is the worker that has the turn, and sender that of the request being served.
	running *worker
	sender  sender

	ledgers  []*ledger
	children []*child
	// callTable stands for the workers' calls, which are no objects. boots counts the workers' processes.
	callTable *table
	boots     int
	calls     map[string]int
	outages   map[string]time.Time

	tracing bool
	story
}

// story is what came of a simulation.
type story struct {
	violation *violation
	endings   []ending
	// tally counts the faults that struck, the records that were written and the rare things that happened.
	tally map[string]int
	// altered is set once something has happened that may rightly change an outcome.
	altered bool
	trace   []string
}

// Some of those rare things.
const (
	pruned          = "pruned"
	prunedUnwatched = "pruned while no controller was up"
	refusedAsLate   = "refused as late"
	refusedByQuota  = "refused by the quota"
	postponed       = "postponed"
	released        = "released a step"
	closedWorker    = "closed a worker"
	brokenLink      = "broken link"
)

type event struct {
	at    time.Time
	order int
	do    func()
}

type agenda []event

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(x any)   { *a = append(*a, x.(event)) }

func (a agenda) Less(i, j int) bool {
	return a[i].at.Before(a[j].at) || a[i].at.Equal(a[j].at) && a[i].order < a[j].order
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

func (w *world) after(delay time.Duration, do func()) {
	w.scheduled++
	heap.Push(&w.agenda, event{w.now.Add(delay), w.scheduled, do})
}

// roll returns a number below n. Each purpose has a stream of its own, so that shrinking one thing shifts few others.
func (w *world) roll(purpose string, n int) int {
	stream := w.streams[purpose]
	if stream == nil {
		hash := fnv.New64a()
		hash.Write([]byte(purpose))
		stream = rand.NewPCG(w.Seed, hash.Sum64())
		w.streams[purpose] = stream
	}
	return int(stream.Uint64() % uint64(n))
}

// lag is mostly short, and once in eight times up to the longest.
func (w *world) lag(purpose string, longest millis) time.Duration {
	if len(w.Faults) == 0 {
		return 0
	}
	if w.roll(purpose, 8) > 0 {
		longest = 10
	}
	return millis(w.roll(purpose, int(longest))).duration()
}

func (w *world) tracef(format string, args ...any) {
	if w.tracing {
		w.trace = append(w.trace, fmt.Sprintf("%8.3f ", w.now.Sub(w.began).Seconds())+strings.TrimSpace(fmt.Sprintf(format, args...)))
	}
}

func runName(index int) string { return "run" + strconv.Itoa(index) }

// play runs a scenario to its end, or to its first violation.
func play(t *testing.T, s *scenario, tracing bool) (told story) {
	t.Helper()
	synctest.Test(t, func(*testing.T) {
		w := &world{
			scenario: s, began: time.Now(), now: time.Now(), tracing: tracing, queued: make(chan struct{}, 1),
			streams: map[string]*rand.PCG{}, calls: map[string]int{}, outages: map[string]time.Time{},
			story: story{tally: map[string]int{}},
		}
		w.populate()
		w.takeOver(0)
		w.turn()
		for _, r := range w.replicas {
			r.crash()
		}
		for _, l := range w.ledgers {
			w.endings = append(w.endings, l.ending)
		}
		told = w.story
	})
	return told
}

func (w *world) populate() {
	w.server, w.callTable = newServer(w), &table{world: w, resource: "workers"}
	w.definitions["tasks/work"] = stepsSpec
	for _, name := range []string{"a", "b"} {
		if w.anyTask(func(t *task) bool { return slices.Contains(t.Locks, name) }) {
			w.after(w.DefinedAt.duration(), func() {
				// This fails only in a namespace that is being deleted.
				_ = w.semaphores.create(&v1alpha1.Semaphore{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.SemaphoreSpec{Limit: 1 + w.SpareSlots}})
			})
		}
	}
	for i, r := range w.Runs {
		l, rendered := newLedger(w, runName(i), r), w.render(runName(i), r)
		w.ledgers = append(w.ledgers, l)
		w.after(r.At.duration(), func() {
			// These fail only in a namespace that is being deleted.
			if r.MemberOf == "" || l.adopt(rendered) == nil {
				_ = w.customRuns.create(rendered)
			}
		})
	}
}

// turn has things happen until all is settled. No informer resyncs in that time, so a lost wake-up shows as a hang.
func (w *world) turn() {
	const mostEvents = 200_000
	w.end = w.began.Add(patience)
	timer := time.NewTimer(patience)
	defer timer.Stop()
	for w.violation == nil {
		synctest.Wait()
		w.now = time.Now()
		for _, r := range w.replicas {
			r.dispatch()
		}
		next := w.end
		if len(w.agenda) > 0 {
			next = w.agenda[0].at
		} else if w.unsettled() == nil {
			return
		}
		switch {
		case w.scheduled > mostEvents:
			w.violate(progress, "the controller is busy without end")
		case !w.now.Before(w.end):
			w.violation = w.unsettled()
			return
		case !w.now.Before(next):
			heap.Pop(&w.agenda).(event).do()
		default:
			timer.Reset(next.Sub(w.now))
			select {
			case <-timer.C:
			case <-w.queued:
			}
		}
	}
}

// stored returns a run as the API server has it, or nil.
func (l *ledger) stored() *v1beta1.CustomRun {
	run, _ := l.world.customRuns.objects[l.name].(*v1beta1.CustomRun)
	return run
}

package apiserver

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const retriedOnce = `tasks: [{name: load, taskRef: {name: work}, retries: 1}]`

// gate holds back the answer to the first call that it is given, until it is opened.
type gate struct {
	reached atomic.Bool
	opened  chan struct{}
	open    func()
}

func newGate() *gate {
	g := &gate{opened: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	return g
}

func (g *gate) at(action string) fault {
	return func(c call, send func() int) error {
		// An informer's watch is a GET too, and the controller would never start without it.
		if c.action == action && !strings.Contains(c.url, "watch=true") && send() < http.StatusBadRequest && g.reached.CompareAndSwap(false, true) {
			<-g.opened
		}
		return nil
	}
}

func TestRetryWaitsForAPodThatComesAfterTheDeletion(t *testing.T) {
	w, firstLook := newWorld(t), newGate()
	defer firstLook.open()
	// Where the API server cannot stream a list, the informer of pods makes such a call at its start.
	var started atomic.Bool
	w.startWith(replicaOptions{fault: func(c call, send func() int) error {
		if !started.Load() {
			return nil
		}
		return firstLook.at("GET pods")(c, send)
	}})
	started.Store(true)
	w.submit(retriedOnce)
	lost := w.awaitChild("load")
	w.deleteChild(lost)
	w.eventually("a look that finds no pod", firstLook.reached.Load)
	stopPod := w.startPod(lost)
	firstLook.open()
	w.awaitStatus("waiting for pod " + lost.Name)
	w.wantCreated("load")
	stopPod()
	w.succeedAll()
	w.awaitEnd("Succeeded", "1/1 done")
	w.wantCreated("load", "load")
}

func TestRetryWaitsForTheTaskRunsOfALostPipelineRun(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.submit(`tasks: [{name: build, pipelineSpec: {tasks: [{name: compile, taskRef: {name: work}}]}, retries: 1}]`)
	w.wantCreated("build")
	made, err := w.pipelineRuns.List(t.Context(), metav1.ListOptions{})
	w.must(err)
	lost := made.Items[0]
	task, err := w.taskRuns.Create(t.Context(), &tektonv1.TaskRun{ObjectMeta: metav1.ObjectMeta{Name: "compile", Labels: lost.Labels}}, metav1.CreateOptions{})
	w.must(err)
	w.must(w.pipelineRuns.Delete(t.Context(), lost.Name, metav1.DeleteOptions{}))
	w.awaitStatus("waiting for TaskRun compile to stop")
	w.wantCreated("build")
	w.deleteChild(task)
	w.wantCreated("build", "build")
}

func TestLeaderThatOnlyReadDoesNotCreateAChildAgain(t *testing.T) {
	w, read := newWorld(t), newGate()
	defer read.open()
	leader := w.startWith(replicaOptions{fault: failing(createTaskRun, errWebhookDown)})
	w.submit(retriedOnce)
	w.awaitStatus("waiting to create")
	stale := w.startWith(replicaOptions{fault: read.at(loadJournal)})
	w.eventually("a second leader to read the journal", read.reached.Load)
	leader.inject(nil)
	w.deleteChild(w.awaitChild("load"))
	w.eventually("the UID to be journaled", func() bool { return w.journalHas(`"bind"`) })
	read.open()
	w.eventually("the second leader to be fenced", func() bool { return stale.count(loadJournal) > 1 })
	stale.crash()
	w.succeedAll()
	w.awaitEnd("Succeeded", "1/1 done")
	w.wantCreated("load", "load")
}

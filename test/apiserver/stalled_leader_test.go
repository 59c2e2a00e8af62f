package apiserver

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Its launch is journaled already, so the stalled leader has no record left whose write would fence it.
func TestStalledLeaderDoesNotCreateWhatItsSuccessorHasRun(t *testing.T) {
	const stall = 5500 * time.Millisecond // longer than a journal write vouches for its writer
	w := newWorld(t)
	var frozen atomic.Bool
	thawed := make(chan struct{})
	thaw := sync.OnceFunc(func() { close(thawed) })
	defer thaw()
	stale := w.startWith(replicaOptions{fault: func(c call, send func() int) error {
		if c.writesJournal() && send() < http.StatusBadRequest && w.journalHas(`"launch"`) {
			frozen.Store(true)
			<-thawed
		}
		return nil
	}})
	w.submit(chain)
	w.eventually("the launch to be journaled", frozen.Load)
	stalled := time.After(stall)

	w.start()
	first := w.awaitChild("first")
	w.end(first, success)
	second := w.awaitChild("second")
	w.deleteChild(first)
	<-stalled
	thaw()
	w.eventually("the stale leader to be fenced", func() bool {
		return len(stale.sent(func(c call) bool { return c.writesJournal() && c.code == http.StatusConflict })) > 0
	})
	w.end(second, success)
	w.awaitEnd("Succeeded", "2/2 done")
	w.wantCreated("first", "second")
}

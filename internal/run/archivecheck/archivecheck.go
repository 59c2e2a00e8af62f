// Package archivecheck answers agentstep.ArchivesLookup for one run, by running a TaskRun that can reach the store.
//
// That TaskRun is no node's child, and the journal has only the answers. It changes nothing, so a new leader simply
// starts another. One takes seconds, so each also covers the archives that the run is likely to ask about next.
package archivecheck

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/apis"
	"knative.dev/pkg/kmeta"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/agentstep"
	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/run/resolve"
)

const (
	// perCheck keeps a check's arguments and its result small.
	perCheck = 1000
	// validFor is how long what a check found, or its failure, answers further requests.
	validFor = 10 * time.Minute
)

// Checker is not safe for concurrent use.
type Checker struct {
	Source *compile.Source
	Tekton versioned.Interface
	// Likely returns the outputs in a store that the run may yet reuse, the likeliest first.
	Likely func(store, subject string) []data.Stored

	stores map[storeKey]*knowledge
}

// storeKey has the ServiceAccount because that may decide what a pod can read.
type storeKey struct{ url, serviceAccount string }

// knowledge is what the checks of one store have shown since some time.
type knowledge struct {
	since   time.Time
	present map[data.Stored]bool
	failure string
	running *check
	// onlyWanted is set once a check has failed that also listed folders which nobody had asked for. One may be huge, or forbidden.
	onlyWanted bool
}

type check struct {
	name          string
	began, polled time.Time
	wanted        []data.Stored
	// guesses is set if wanted has folders that are only likely to be asked for.
	guesses bool
}

// Answer returns the JSON of an agentstep.ArchivesAnswer, or a resolve.NotYetError.
func (c *Checker) Answer(ctx context.Context, asked plan.Request, now time.Time) ([]byte, error) {
	request, err := agentstep.ArchivesLookup.Name.Parse(asked.Name)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	known := c.knowledgeOf(request, now)
	if _, settled := known.answer(request.Wanted); !settled && known.running != nil {
		if err := c.poll(ctx, known, now); err != nil {
			return nil, err
		}
	}
	if _, settled := known.answer(request.Wanted); !settled && known.running == nil {
		c.start(ctx, known, request, now)
	}
	if answer, settled := known.answer(request.Wanted); settled {
		return json.Marshal(answer)
	}
	return nil, &resolve.NotYetError{Note: "waiting for TaskRun " + known.running.name + " to look for reusable outputs in the artifact store"}
}

func (c *Checker) knowledgeOf(request agentstep.Archives, now time.Time) *knowledge {
	key := storeKey{request.Store.URL, request.ServiceAccount}
	if c.stores == nil {
		c.stores = map[storeKey]*knowledge{}
	}
	if known := c.stores[key]; known == nil || known.running == nil && now.Sub(known.since) > validFor {
		c.stores[key] = &knowledge{since: now, present: map[data.Stored]bool{}}
	}
	return c.stores[key]
}

func (k *knowledge) answer(wanted []data.Stored) (answer agentstep.ArchivesAnswer, settled bool) {
	for _, stored := range wanted {
		switch present, checked := k.present[stored]; {
		case !checked:
			return agentstep.ArchivesAnswer{Unverified: k.failure}, k.failure != ""
		case !present:
			return agentstep.ArchivesAnswer{Missing: stored}, true
		}
	}
	return answer, true
}

// start creates a check's TaskRun. Any error, even of a full quota, only makes the work run again.
func (c *Checker) start(ctx context.Context, known *knowledge, request agentstep.Archives, now time.Time) {
	running, listed := &check{name: kmeta.ChildName(c.Source.Name, "-check-"+strings.ToLower(rand.Text()[:8])), began: now}, map[data.Stored]bool{}
	var likely []data.Stored
	if !known.onlyWanted {
		likely = slices.DeleteFunc(c.Likely(request.Store.URL, request.Subject), func(stored data.Stored) bool { return !request.Store.MayHave(stored) })
	}
	for _, stored := range slices.Concat(request.Wanted, likely) {
		if _, checked := known.present[stored]; !checked && !listed[stored] && len(running.wanted) < perCheck {
			running.wanted, listed[stored] = append(running.wanted, stored), true
		}
	}
	running.guesses = slices.ContainsFunc(running.wanted, func(stored data.Stored) bool { return stored.Folder != "" && !slices.Contains(request.Wanted, stored) })
	request.Wanted = running.wanted
	run, err := request.CheckTaskRun(c.Source, running.name)
	if err == nil {
		_, err = c.Tekton.TektonV1().TaskRuns(c.Source.Namespace).Create(ctx, run, metav1.CreateOptions{})
	}
	if err != nil {
		known.fail(fmt.Sprintf("creating a TaskRun: %v", err))
		return
	}
	known.running = running
}

func (k *knowledge) fail(why string) {
	const most = 500
	if k.running != nil && k.running.guesses {
		k.onlyWanted = true
		return
	}
	k.failure = plain.ClipEnd(why, most)
}

// poll takes the result of the running check, and deletes its TaskRun, if that has ended.
func (c *Checker) poll(ctx context.Context, known *knowledge, now time.Time) error {
	running := known.running
	// Each iteration of a loop has a request of its own that waits for the same check.
	const interval = 500 * time.Millisecond
	if now.Sub(running.polled) < interval {
		return nil
	}
	running.polled = now
	run, err := c.Tekton.TektonV1().TaskRuns(c.Source.Namespace).Get(ctx, running.name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		known.fail("TaskRun " + running.name + " was deleted")
	case err != nil:
		return err
	case run.IsDone():
		known.read(run)
	// Tekton does not count the timeout while a quota refuses the pod.
	case now.Sub(running.began) > agentstep.CheckTimeout:
		known.fail(fmt.Sprintf("TaskRun %s did not end within %s", running.name, agentstep.CheckTimeout))
	default:
		return nil
	}
	known.running = nil
	// If that fails, the TaskRun is stopped when the run ends, and deleted with it.
	_ = c.Tekton.TektonV1().TaskRuns(c.Source.Namespace).Delete(ctx, running.name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	return nil
}

func (k *knowledge) read(run *tektonv1.TaskRun) {
	results := map[string]string{}
	for _, result := range run.Status.Results {
		results[result.Name] = result.Value.StringVal
	}
	bits, ok := new(big.Int).SetString(results[data.PresentResult], data.PresentBase)
	if !ok || !run.IsSuccessful() {
		k.fail(cmp.Or(results[data.ErrorResult], run.Status.GetCondition(apis.ConditionSucceeded).Message, "its TaskRun gave no result"))
		return
	}
	for i, stored := range k.running.wanted {
		k.present[stored] = bits.Bit(i) == 1
	}
}

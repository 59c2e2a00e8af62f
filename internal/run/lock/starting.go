package lock

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// startingIn is an index, by namespace, of the Graph runs that may have yet to join their concurrency group.
const startingIn = "weft.dev/starting"

// startGrace is how long a group waits for an older run that has begun, and is stuck before it knows its key.
const startGrace = 30 * time.Second

func namespaceIfStarting(object any) ([]string, error) {
	run := object.(*v1beta1.CustomRun)
	kind := compile.TypeOf(&run.Spec)
	if kind.Kind != compile.KindGraph || kind.APIVersion != v1alpha1.SchemeGroupVersion.String() || !unfinished(run) {
		return nil, nil
	}
	// Until its graph opens, a run counts only itself.
	if counts := status.Details(run).Counts; counts != (v1alpha1.Counts{}) && counts != (v1alpha1.Counts{Total: 1}) {
		return nil, nil
	}
	return []string{run.Namespace}, nil
}

// olderStartingRun names a run that may be older than the head of a concurrency group's queue, and may be about to
// join. Of three runs created together, the second can read its Graph first, and would find the slot free.
func (m *Manager) olderStartingRun(group *v1alpha1.Semaphore, head v1alpha1.Ticket, now time.Time) string {
	if group.Spec.ConcurrencyKey == "" || head.CancelsOlder {
		return ""
	}
	// A watch keeps the order of creation, so a cache that has the head's run has the older ones too.
	headRun := m.cachedRun(group.Namespace, head)
	if headRun == nil {
		return head.Run
	}
	starting, _ := m.Runs.ByIndex(startingIn, group.Namespace) // the index exists
	listed := Tickets(group)
	oldest := ""
	for _, object := range starting {
		run := object.(*v1beta1.CustomRun)
		switch {
		// Not the run's annotation: the cache shows that a moment before the overflow has its tickets.
		case m.overflow.lists(run.UID), !mayBeOlder(run, head):
		case slices.ContainsFunc(listed, func(t v1alpha1.Ticket) bool { return t.RunUID == run.UID }), len(m.semaphoresOf(run.UID)) > 0:
		case run.Annotations[weft.ResumeFromAnnotation] == head.Run: // it waits for the head to finish
		case run.HasStarted() && now.After(m.startGraceOnce(run, head, now)):
		case (oldest == "" || run.Name < oldest) && m.mayJoin(run, headRun, group.Spec.ConcurrencyKey):
			oldest = run.Name
		}
	}
	return oldest
}

// startGraceOnce starts a run's grace unless this process has already, and gives its end. The head's ticket
// can be much older, as when the controller was down, and the run has had no chance to join in that time.
func (m *Manager) startGraceOnce(run *v1beta1.CustomRun, head v1alpha1.Ticket, now time.Time) time.Time {
	since, _ := m.awaitedSince.LoadOrStore(run.UID, now)
	return slices.MaxFunc([]time.Time{since.(time.Time), head.Since.Time}, time.Time.Compare).Add(startGrace)
}

// mayBeOlder errs towards yes: a run's seniority is known only once it has joined.
func mayBeOlder(run *v1beta1.CustomRun, head v1alpha1.Ticket) bool {
	created := run.CreationTimestamp.Unix()
	if compile.PipelineRunOf(run) != nil {
		return created <= head.Since.Unix() // it has its parent's age
	}
	return fmt.Sprintf("%012d-%012d", created, created) <= head.Seniority
}

// mayJoin reports whether a run's concurrency key can come to a group's.
func (m *Manager) mayJoin(run, headRun *v1beta1.CustomRun, key string) bool {
	var spec struct {
		Concurrency *v1alpha1.Concurrency `json:"concurrency"`
	}
	if ref := run.Spec.CustomRef; ref == nil {
		_ = json.Unmarshal(run.Spec.CustomSpec.Spec.Raw, &spec) // an invalid Graph joins nothing
	} else if graph, err := m.Graphs.Graphs(run.Namespace).Get(ref.Name); err == nil {
		spec.Concurrency = graph.Spec.Concurrency
	} else {
		// The Graph may be newer than the cache.
		return !run.HasStarted() || headRun.Spec.CustomRef != nil && headRun.Spec.CustomRef.Name == ref.Name
	}
	if spec.Concurrency == nil {
		return false
	}
	var params []string
	for _, param := range run.Spec.Params {
		if param.Value.Type == v1beta1.ParamTypeString {
			params = append(params, "$(params."+param.Name+")", param.Value.StringVal)
		}
	}
	known, _, open := strings.Cut(strings.NewReplacer(params...).Replace(spec.Concurrency.Key), "$(")
	// A Semaphore shows only the start of a long key.
	const shown = 200
	known = fmt.Sprintf("%.*s", shown, known)
	return known == key || open && strings.HasPrefix(key, known)
}

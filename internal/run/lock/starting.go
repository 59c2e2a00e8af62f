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

// startingIndex is an index, by namespace, of the Graph runs that may not have joined their concurrency group yet.
const startingIndex = "weft.dev/starting"

// startGracePeriod is how long a group's slot is reserved for an older run that has started, but has not resolved its key.
const startGracePeriod = 30 * time.Second

func namespaceIfStarting(object any) ([]string, error) {
	run := object.(*v1beta1.CustomRun)
	kind := compile.TypeOf(&run.Spec)
	if kind.Kind != compile.KindGraph || kind.APIVersion != v1alpha1.SchemeGroupVersion.String() || !unfinished(run) {
		return nil, nil
	}
	// Until a run's graph is expanded, its status counts at most one node: the run itself.
	if counts := status.Details(run).Counts; counts != (v1alpha1.Counts{}) && counts != (v1alpha1.Counts{Total: 1}) {
		return nil, nil
	}
	return []string{run.Namespace}, nil
}

// reserveForStartingRun returns the name of a run that may be older than the head of a concurrency group's queue and about to
// join it, or "". When several runs are created together, a newer one can load its Graph first, and would otherwise take the
// slot out of order. The first call that finds a started run begins its grace period.
func (m *Manager) reserveForStartingRun(group *v1alpha1.Semaphore, head v1alpha1.Ticket, now time.Time) string {
	if group.Spec.ConcurrencyKey == "" || head.CancelsOlder {
		return ""
	}
	// A watch delivers runs in the order of their creation, so a cache that has the head's run has the older ones too.
	headRun := m.cachedRun(group.Namespace, head)
	if headRun == nil {
		return head.Run
	}
	starting, _ := m.Runs.ByIndex(startingIndex, group.Namespace) // the index exists
	listed := Tickets(group)
	oldest := ""
	for _, object := range starting {
		run := object.(*v1beta1.CustomRun)
		// A run that waits to resume from the head cannot join before the head has finished.
		if m.hasTicket(run, listed) || !mayBeOlder(run, head) || run.Annotations[weft.ResumeFromAnnotation] == head.Run {
			continue
		}
		if run.HasStarted() {
			deadline := m.ensureGracePeriod(run, head, now)
			if now.After(deadline) {
				continue
			}
		}
		if (oldest == "" || run.Name < oldest) && m.mayJoin(run, headRun, group.Spec.ConcurrencyKey) {
			oldest = run.Name
		}
	}
	return oldest
}

// hasTicket reports whether a run has a ticket in the overflow, in listed or in any cached Semaphore.
// It does not read the run's annotation, which the cache shows a moment before the overflow has its tickets.
func (m *Manager) hasTicket(run *v1beta1.CustomRun, listed []v1alpha1.Ticket) bool {
	return m.overflow.hasRun(run.UID) ||
		slices.ContainsFunc(listed, func(t v1alpha1.Ticket) bool { return t.RunUID == run.UID }) ||
		len(m.semaphoresOf(run.UID)) > 0
}

// ensureGracePeriod starts a run's grace period unless this process already has, and returns its end. Counting from the head's
// ticket alone would include time when the controller was down, in which the run could not join.
func (m *Manager) ensureGracePeriod(run *v1beta1.CustomRun, head v1alpha1.Ticket, now time.Time) time.Time {
	since, _ := m.reservedSince.LoadOrStore(run.UID, now)
	return slices.MaxFunc([]time.Time{since.(time.Time), head.Since.Time}, time.Time.Compare).Add(startGracePeriod)
}

// mayBeOlder reports true when in doubt, since a run's seniority is known only once it has joined.
func mayBeOlder(run *v1beta1.CustomRun, head v1alpha1.Ticket) bool {
	created := run.CreationTimestamp.Unix()
	if compile.PipelineRunOf(run) != nil {
		return created <= head.Since.Unix() // it takes the seniority of its parent PipelineRun
	}
	return fmt.Sprintf("%012d-%012d", created, created) <= head.Seniority
}

// mayJoin reports whether a run's concurrency key may resolve to a group's key.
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

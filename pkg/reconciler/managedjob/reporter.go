package managedjob

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"

	"weft.dev/weft/internal/kind/managedjob/jobprogress"
	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/pkg/apis/jobsmanager/v1beta1"
)

// The reasons of events. All but the last are those of the original operator.
const (
	reasonCreated   = "Created"
	reasonRunning   = "Running"
	reasonCompleted = "Completed"
	reasonFailed    = "Failed"
	reasonSuccess   = "Success"
	reasonFailure   = "Failure"
	reasonWaiting   = "Waiting"
)

const maxMessageBytes = 900

// reporter turns progress into events and metrics, each job's once.
// The metrics are Prometheus's own, as OpenTelemetry cannot delete a histogram's series.
type reporter struct {
	recorder                   record.EventRecorder
	created, succeeded, failed *prometheus.CounterVec
	active                     *prometheus.GaugeVec
	duration                   *prometheus.HistogramVec

	mutex sync.Mutex
	// since is when this replica began to lead. The previous leader reported what happened before.
	since    time.Time
	reported map[types.NamespacedName]*reported
}

type reported struct {
	uid    types.UID
	since  time.Time
	events map[jobEvent]bool
	// run and journalBytes identify the journal that was last reported, and how long it was.
	run          types.UID
	journalBytes int
}

type jobEvent struct{ group, job, reason string }

func newReporter(recorder record.EventRecorder, registry prometheus.Registerer) *reporter {
	counter := func(what string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: "managedjob_jobs_" + what + "_total", Help: "Jobs " + what + ", whatever their attempts."},
			[]string{"namespace", "workflow", "group"})
	}
	byWorkflow := []string{"namespace", "workflow"}
	r := &reporter{
		recorder: recorder, reported: map[types.NamespacedName]*reported{},
		created: counter("created"), succeeded: counter("succeeded"), failed: counter("failed"),
		active: prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "managedjob_active_jobs", Help: "Jobs that are running."}, byWorkflow),
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "managedjob_reconciliation_duration_seconds", Help: "Passes over a ManagedJob.", Buckets: prometheus.ExponentialBuckets(0.001, 2, 15),
		}, byWorkflow),
	}
	registry.MustRegister(r.created, r.succeeded, r.failed, r.active, r.duration)
	return r
}

func (r *reporter) setLeaderSince(now time.Time) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.since = now
}

// reportedFor returns what has been reported of an object, and starts an entry if there is none. Only that object's
// reconcile uses the result.
func (r *reporter) reportedFor(object *jobprogress.Object) *reported {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	key := types.NamespacedName{Namespace: object.Namespace, Name: object.Name}
	if earlier := r.reported[key]; earlier != nil && earlier.uid != object.UID {
		r.drop(key)
	}
	if r.reported[key] == nil {
		r.reported[key] = &reported{uid: object.UID, since: r.since, events: map[jobEvent]bool{}}
	}
	return r.reported[key]
}

// isCurrent reports whether an object's progress has been reported up to a length of its run's journal.
func (r *reporter) isCurrent(object *jobprogress.Object, run types.UID, journalBytes int) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	known := r.reported[types.NamespacedName{Namespace: object.Namespace, Name: object.Name}]
	return known != nil && known.run == run && known.journalBytes >= journalBytes
}

// progress sends the events and counts the jobs that have not been reported yet.
func (r *reporter) progress(object *jobprogress.Object, run types.UID, workflow jobprogress.Workflow) {
	known, active := r.reportedFor(object), 0
	known.run, known.journalBytes = run, workflow.JournalBytes
	for _, group := range workflow.Groups {
		for _, job := range group.Jobs {
			isNew := func(reason string, at time.Time) bool {
				return !at.IsZero() && !at.Before(known.since) && !known.events[jobEvent{group.Name, job.Name, reason}]
			}
			count := func(counter *prometheus.CounterVec, reason string) {
				known.events[jobEvent{group.Name, job.Name, reason}] = true
				counter.WithLabelValues(object.Namespace, object.Name, group.Name).Inc()
			}
			if isNew(reasonCreated, job.Launched) {
				count(r.created, reasonCreated)
				r.event(object, corev1.EventTypeNormal, reasonCreated, "Created job %s of group %s", job.Name, group.Name)
				r.event(object, corev1.EventTypeNormal, reasonRunning, "Job %s of group %s is running", job.Name, group.Name)
			}
			switch {
			case job.Status == v1beta1.Running:
				active++
			case job.Status == v1beta1.Succeeded && isNew(reasonCompleted, job.Ended):
				count(r.succeeded, reasonCompleted)
				r.event(object, corev1.EventTypeNormal, reasonCompleted, "Job %s of group %s completed", job.Name, group.Name)
			case job.Status == v1beta1.Failed && isNew(reasonFailed, job.Ended):
				count(r.failed, reasonFailed)
				r.event(object, corev1.EventTypeWarning, reasonFailed, "Job %s of group %s failed: %s", job.Name, group.Name, status.Clip(job.Message, maxMessageBytes))
			}
		}
	}
	r.active.WithLabelValues(object.Namespace, object.Name).Set(float64(active))
}

// ended reports an object's final status.
func (r *reporter) ended(object *jobprogress.Object, message string) {
	r.active.WithLabelValues(object.Namespace, object.Name).Set(0)
	eventType, reason := corev1.EventTypeWarning, reasonFailure
	if object.Status == v1beta1.Succeeded {
		eventType, reason = corev1.EventTypeNormal, reasonSuccess
	}
	r.event(object, eventType, reason, "Workflow %s: %s", object.Status, status.Clip(message, maxMessageBytes))
}

func (r *reporter) recordPass(object *jobprogress.Object, took time.Duration) {
	r.reportedFor(object) // so that forgetAll finds the series
	r.duration.WithLabelValues(object.Namespace, object.Name).Observe(took.Seconds())
}

func (r *reporter) event(object *jobprogress.Object, eventType, reason, format string, args ...any) {
	r.recorder.Eventf(&corev1.ObjectReference{
		APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Namespace: object.Namespace, Name: object.Name, UID: object.UID,
	}, eventType, reason, format, args...)
}

func (r *reporter) forget(key types.NamespacedName) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.drop(key)
}

func (r *reporter) forgetAll(chosen func(types.NamespacedName) bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for key := range r.reported {
		if chosen(key) {
			r.drop(key)
		}
	}
}

func (r *reporter) drop(key types.NamespacedName) {
	delete(r.reported, key)
	for _, series := range []*prometheus.MetricVec{r.created.MetricVec, r.succeeded.MetricVec, r.failed.MetricVec, r.active.MetricVec, r.duration.MetricVec} {
		series.DeletePartialMatch(prometheus.Labels{"namespace": key.Namespace, "workflow": key.Name})
	}
}

package trigger

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/core/contenthash"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// evaluateSchedules finds the scheduled time that is due, if any, and skips those that may no longer start.
func (p *pass) evaluateSchedules(d *due) error {
	kept := map[string]metav1.Time{}
	tooLate, why := p.tooLate()
	var firstSkipped, lastSkipped time.Time
	for _, schedule := range p.timetable {
		id, err := contenthash.Of(schedule.Schedule)
		if err != nil {
			return err
		}
		since := p.pastBackfilled(schedule, p.handledUntil(id))
		if skipped := schedule.latest(since, tooLate); !skipped.IsZero() {
			firstSkipped, lastSkipped, since = earlier(firstSkipped, schedule.next(since)), later(lastSkipped, skipped), p.pastBackfilled(schedule, skipped)
		}
		kept[id] = metav1.NewTime(since)
		if latest := schedule.latest(since, p.now); !latest.IsZero() {
			d.oldest, d.scheduled = earlier(d.oldest, schedule.next(since)), later(d.scheduled, latest)
		}
		// If this replica's clock is behind the last leader's, counting from now would name a time that has started already.
		if next := metav1.NewTime(schedule.next(later(since, p.now))); !next.IsZero() && (p.Status.NextScheduleTime == nil || next.Before(p.Status.NextScheduleTime)) {
			p.Status.NextScheduleTime = &next
		}
	}
	p.recordSkipped(firstSkipped, lastSkipped, why)

	handled := p.now
	if p.Config.Spec.CatchUp == v1alpha1.CatchUpAll && !d.oldest.IsZero() {
		d.scheduled, handled = d.oldest, d.oldest
	}
	p.Status.Triggers.Schedules, d.handled.Schedules = kept, map[string]metav1.Time{}
	for id, since := range kept {
		d.handled.Schedules[id] = metav1.NewTime(later(since.Time, handled))
	}
	if !d.scheduled.IsZero() {
		d.setCause(TypeSchedule, p.Config.Name, d.scheduled.UTC().Format(time.RFC3339))
	}
	return nil
}

// handledUntil returns the time up to which a schedule has been handled. A new or edited schedule counts from now, so that it
// starts nothing for the past. In a RunConfiguration that was never reconciled, as when the controller was down, it counts from
// the object's creation.
func (p *pass) handledUntil(schedule string) time.Time {
	switch seen, ok := p.Status.Triggers.Schedules[schedule]; {
	case ok:
		return seen.Time
	case p.Status.ObservedGeneration == 0:
		return p.Config.CreationTimestamp.Time
	default:
		return p.now
	}
}

// pastBackfilled moves since past the due times that a backfill has run while the schedule was held.
func (p *pass) pastBackfilled(schedule parsedSchedule, since time.Time) time.Time {
	backfilled := func(at time.Time) bool {
		return p.isRunning(at) || p.timetable.hasSucceeded(p.Status.SucceededTimes, at)
	}
	for {
		due := schedule.latest(since, p.now)
		if p.Config.Spec.CatchUp == v1alpha1.CatchUpAll && !due.IsZero() {
			due = schedule.next(since)
		}
		if due.IsZero() || !backfilled(due) {
			return since
		}
		if oldest := schedule.next(since); !backfilled(oldest) {
			p.recordSkipped(oldest, p.timetable.previous(due), "a backfill has run a later time")
		}
		since = due
	}
}

func (p *pass) isRunning(scheduled time.Time) bool {
	return slices.ContainsFunc(p.Status.Active, func(run v1alpha1.RunRef) bool {
		return run.ScheduledTime != "" && timeOf(run.RunTimes).Equal(scheduled)
	})
}

// tooLate returns the last instant whose run may no longer start, and why. Zero means that none is too late.
func (p *pass) tooLate() (time.Time, string) {
	// It outlasts a change of leader.
	const deadlineWithoutCatchUp = time.Minute
	spec, none := &p.Config.Spec, p.Config.Spec.CatchUp == v1alpha1.CatchUpNone
	ready := meta.FindStatusCondition(p.Status.Conditions, v1alpha1.ConditionReady)
	switch {
	// Nothing wakes a suspended RunConfiguration, so it may see a time only once the suspension is over.
	case none && (spec.Suspend || ready != nil && ready.Reason == ReasonSuspended):
		return p.now, "it was suspended, and catchUp is none"
	case none && spec.ConcurrencyPolicy == v1alpha1.ConcurrencyForbid && len(p.Status.Active) > 0:
		return p.now, fmt.Sprintf("%s was still going, and catchUp is none", p.Status.Active[0].Name)
	case spec.StartingDeadline != nil:
		return p.now.Add(-spec.StartingDeadline.Duration - time.Second), fmt.Sprintf("its startingDeadline of %s has passed", spec.StartingDeadline.Duration)
	case none:
		return p.now.Add(-deadlineWithoutCatchUp - time.Second), "it could not start within a minute, and catchUp is none"
	default:
		return time.Time{}, ""
	}
}

func (p *pass) recordSkipped(first, last time.Time, why string) {
	switch {
	case first.IsZero():
	case first.Equal(last):
		p.recordEvent(corev1.EventTypeWarning, EventRunSkipped, "skipped the scheduled time %s: %s", first.Format(time.RFC3339), why)
	default:
		p.recordEvent(corev1.EventTypeWarning, EventRunSkipped, "skipped the scheduled times from %s to %s: %s", first.Format(time.RFC3339), last.Format(time.RFC3339), why)
	}
}

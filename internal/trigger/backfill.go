package trigger

import (
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// maxBackfill is well above a year of nights, or a month of hours.
const maxBackfill = 1000

// BackfillTime is one of the scheduled times of a backfill.
type BackfillTime struct {
	time.Time
	// Skip, if set, says why no run starts for it.
	Skip string
}

// PlanBackfill returns the scheduled times of a backfill, in order.
func PlanBackfill(config *v1alpha1.RunConfiguration, backfill *v1alpha1.Backfill, now time.Time) ([]BackfillTime, error) {
	p := newPass(Facts{Config: config}, now)
	var err error
	if p.timetable, err = parseTimetable(config.Spec.Triggers.Schedules); err != nil {
		return nil, err
	}
	return p.planBackfill(backfill)
}

func (p *pass) planBackfill(backfill *v1alpha1.Backfill) (times []BackfillTime, _ error) {
	switch {
	case len(p.timetable) == 0:
		return nil, errors.New("it has no schedule; backfill the RunConfiguration that it follows, or add one to spec.triggers.schedules")
	case backfill.From.IsZero() || backfill.To.Before(&backfill.From):
		return nil, errors.New("a backfill needs a start, and an end that is not before it")
	case backfill.Parallelism < 0:
		return nil, fmt.Errorf("the parallelism is %d; use 1 or more", backfill.Parallelism)
	}
	// The schedule itself starts the times that are still to come.
	end := earlier(backfill.To.Time, p.now)
	for at := p.timetable.next(backfill.From.Add(-time.Second)); !at.IsZero() && !at.After(end); at = p.timetable.next(at) {
		if len(times) == maxBackfill {
			return nil, fmt.Errorf("that is over %d scheduled times; end this backfill at %s, and then start another", maxBackfill, times[maxBackfill-1].Format(time.RFC3339))
		}
		planned := BackfillTime{Time: at}
		if p.isRunning(at) {
			planned.Skip = "it is running"
		} else if !backfill.Rerun && p.timetable.hasSucceeded(p.Status.SucceededTimes, at) {
			planned.Skip = "it has succeeded"
		}
		times = append(times, planned)
	}
	if len(times) == 0 {
		return nil, fmt.Errorf("no scheduled time from %s to %s has passed; check the range, and the schedule's startTime and endTime",
			backfill.From.Format(time.RFC3339), backfill.To.Format(time.RFC3339))
	}
	return times, nil
}

// nextOfBackfill returns nil if a backfill has no times left, or has as many runs going as it may.
func (p *pass) nextOfBackfill(backfill *v1alpha1.Backfill, status *v1alpha1.RequestStatus) (*dueRun, error) {
	times, err := p.planBackfill(backfill)
	if err != nil {
		return nil, err
	}
	for _, planned := range times {
		at := metav1.NewTime(planned.Time)
		switch {
		case status.Until != nil && !status.Until.Before(&at):
		case planned.Skip != "":
			status.Until, status.Skipped = &at, status.Skipped+1
		case status.Started-status.Succeeded-status.Failed >= max(backfill.Parallelism, 1):
			return nil, nil
		default:
			return &dueRun{
				cause: cause{TypeBackfill, p.Config.Name, at.UTC().Format(time.RFC3339)}, times: p.timetable.timesAt(p.now, at.Time), unmerged: true,
				markHandled: func() { status.Until = &at },
			}, nil
		}
	}
	status.Done = true
	return nil, nil
}

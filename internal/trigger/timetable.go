package trigger

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/core/contenthash"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// timetable is all of a RunConfiguration's schedules. Each time that it returns is in the zone of its schedule.
type timetable []parsedSchedule

func parseTimetable(schedules []v1alpha1.Schedule) (t timetable, _ error) {
	for _, schedule := range schedules {
		parsed, err := parseSchedule(schedule)
		if err != nil {
			return nil, err
		}
		t = append(t, parsed)
	}
	return t, nil
}

// next returns the first scheduled time after the given one, or zero if there is none.
func (t timetable) next(after time.Time) (first time.Time) {
	for _, schedule := range t {
		first = earlier(first, schedule.next(after))
	}
	return first
}

// NextTimes returns a RunConfiguration's next scheduled times, up to a count.
func NextTimes(config *v1alpha1.RunConfiguration, now time.Time, count int) (times []time.Time) {
	t, _ := parseTimetable(config.Spec.Triggers.Schedules) // the condition Ready reports the error
	for at := t.next(now); !at.IsZero() && len(times) < count; at = t.next(at) {
		times = append(times, at)
	}
	return times
}

// earlier takes zero for no time.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// previous returns the last time before the given one. It ignores startTime, so that the first run has one too.
func (t timetable) previous(before time.Time) (last time.Time) {
	const yearsToLeapDay = 4
	for _, schedule := range t {
		schedule.StartTime = nil
		last = later(last, schedule.latest(before.AddDate(-yearsToLeapDay, 0, -1), before.Add(-time.Second)))
	}
	return last
}

// timesAt returns the times of a run that is triggered now, for a scheduled time or for none.
func (t timetable) timesAt(now, scheduled time.Time) v1alpha1.RunTimes {
	zone := time.UTC
	if len(t) > 0 {
		zone = t[0].zone
	}
	format := func(at time.Time) string {
		if at.IsZero() {
			return ""
		}
		return at.Format(time.RFC3339)
	}
	return v1alpha1.RunTimes{TriggerTime: format(now.In(zone)), ScheduledTime: format(scheduled), PreviousScheduledTime: format(t.previous(cmp.Or(scheduled, now)))}
}

// timeOf returns the time that a run is for, or zero for a run that was started before runs had one.
func timeOf(times v1alpha1.RunTimes) time.Time {
	at, _ := time.Parse(time.RFC3339, cmp.Or(times.ScheduledTime, times.TriggerTime))
	return at
}

// version changes with the set of times, apart from its start and end.
func (t timetable) version() string {
	var texts []string
	for _, schedule := range t {
		texts = append(texts, schedule.Cron+" "+schedule.TimeZone)
	}
	slices.Sort(texts)
	version, _ := contenthash.Of(texts) // strings always encode
	return version
}

func (t timetable) hasSucceeded(succeeded *v1alpha1.SucceededTimes, at time.Time) bool {
	return succeeded != nil && succeeded.Schedules == t.version() &&
		slices.ContainsFunc(succeeded.Ranges, func(r v1alpha1.TimeRange) bool { return !at.Before(r.From.Time) && !at.After(r.To.Time) })
}

// withSuccess adds a time to those that have succeeded, if it is one of the timetable's. An unbroken series is one range.
func (t timetable) withSuccess(succeeded *v1alpha1.SucceededTimes, at time.Time) *v1alpha1.SucceededTimes {
	const mostRanges = 100
	if !t.next(at.Add(-time.Second)).Equal(at) || t.hasSucceeded(succeeded, at) {
		return succeeded
	}
	added := &v1alpha1.SucceededTimes{Schedules: t.version()}
	ranges := []v1alpha1.TimeRange{{From: metav1.NewTime(at), To: metav1.NewTime(at)}}
	if succeeded != nil && succeeded.Schedules == added.Schedules {
		ranges = append(ranges, succeeded.Ranges...)
	}
	slices.SortFunc(ranges, func(a, b v1alpha1.TimeRange) int { return a.From.Compare(b.From.Time) })
	for _, r := range ranges {
		if last := len(added.Ranges) - 1; last >= 0 && t.next(added.Ranges[last].To.Time).Equal(r.From.Time) {
			added.Ranges[last].To = r.To
		} else {
			added.Ranges = append(added.Ranges, r)
		}
	}
	added.Ranges = added.Ranges[max(0, len(added.Ranges)-mostRanges):]
	return added
}

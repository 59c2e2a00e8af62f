package trigger

import (
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"
	_ "time/tzdata" // the image may have no zoneinfo

	"github.com/robfig/cron/v3"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

var parser = cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)

// everyHour is the bit set of a cron expression's hour field when that matches all 24.
const everyHour = 1<<24 - 1

// parsedSchedule computes the times of one schedule.
type parsedSchedule struct {
	v1alpha1.Schedule
	expression *cron.SpecSchedule
	zone       *time.Location
}

func parseSchedule(schedule v1alpha1.Schedule) (parsedSchedule, error) {
	expression, errCron := parseCron(schedule.Cron)
	zone, errZone := parseZone(schedule.TimeZone)
	return parsedSchedule{schedule, expression, zone}, errors.Join(errCron, errZone)
}

func parseCron(text string) (*cron.SpecSchedule, error) {
	const example = `write minute, hour, day, month and weekday, such as "30 2 * * MON-FRI"; seconds may come first`
	text = strings.TrimSpace(text)
	switch {
	case text == "":
		return nil, errors.New("missing; " + example)
	case strings.HasPrefix(text, "TZ=") || strings.HasPrefix(text, "CRON_TZ="):
		return nil, fmt.Errorf("%q names a time zone; move that to timeZone", text)
	case strings.HasPrefix(text, "@every"):
		return nil, fmt.Errorf(`%q has no fixed times; write them out, such as "*/15 * * * *"`, text)
	}
	parsed, err := parser.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%q: %w; %s", text, err, example)
	}
	// Only @every parses to another type. The location is time.Local, so the library uses the zone of the time passed to Next.
	expression := parsed.(*cron.SpecSchedule)
	markStarredDays(expression, strings.Fields(text))
	// The library would search five years, a second at a time, for a field with no value.
	if slices.Contains([]uint64{expression.Second, expression.Minute, expression.Hour, expression.Dom, expression.Month, expression.Dow}, 0) {
		return nil, fmt.Errorf("%q has a field with no value; %s", text, example)
	}
	if expression.Next(time.Unix(0, 0).UTC()).IsZero() {
		return nil, fmt.Errorf("%q never comes; name a day that the month has", text)
	}
	return expression, nil
}

// markStarredDays makes "0 9 */2 * MON" the Mondays that are odd days, as on Kubeflow. The library would take it for every
// Monday and every odd day, as it does where neither field starts with a star.
func markStarredDays(expression *cron.SpecSchedule, fields []string) {
	const star, fieldsFromDay = 1 << 63, 3
	if len(fields) < fieldsFromDay {
		return
	}
	starred := func(field string) bool { return strings.ContainsAny(field, "*?") }
	if starred(fields[len(fields)-fieldsFromDay]) {
		expression.Dom |= star
	}
	if starred(fields[len(fields)-1]) {
		expression.Dow |= star
	}
}

func parseZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		return nil, fmt.Errorf("unknown time zone %q; use an IANA name, such as Europe/London", name)
	}
	return zone, nil
}

// next returns the first scheduled time after the given one, in its zone, or zero if there is none.
func (t parsedSchedule) next(after time.Time) time.Time {
	if t.StartTime != nil && after.Before(t.StartTime.Time) {
		after = t.StartTime.Add(-time.Nanosecond)
	}
	next := t.nextMatch(after)
	if t.EndTime != nil && next.After(t.EndTime.Time) {
		return time.Time{}
	}
	return next.In(t.zone)
}

// nextMatch returns the next time that matches the cron expression. A fixed time of day matches exactly once, even when a
// daylight saving change skips or repeats it. The library alone would lose that run, or start it twice.
func (t parsedSchedule) nextMatch(after time.Time) time.Time {
	if t.expression.Hour&everyHour == everyHour {
		return t.expression.Next(after.In(t.zone))
	}
	for wallClock := t.expression.Next(wallClockAt(after.In(t.zone))); !wallClock.IsZero(); wallClock = t.expression.Next(wallClock) {
		if instant := firstInstantAt(t.zone, wallClock); instant.After(after) {
			return instant
		}
	}
	return time.Time{}
}

// wallClockAt returns the local date and time of an instant, labelled as UTC, which has no daylight saving.
func wallClockAt(instant time.Time) time.Time {
	_, offset := instant.Zone()
	return instant.UTC().Add(time.Duration(offset) * time.Second)
}

// firstInstantAt returns the instant at which a zone's clocks first show or pass a wall-clock time.
func firstInstantAt(zone *time.Location, wallClock time.Time) time.Time {
	instant := time.Date(wallClock.Year(), wallClock.Month(), wallClock.Day(), wallClock.Hour(), wallClock.Minute(), wallClock.Second(), 0, zone)
	began, ends := instant.ZoneBounds()
	switch shown := wallClockAt(instant); {
	case shown.Before(wallClock):
		return ends
	case shown.After(wallClock):
		return began
	case began.IsZero():
		return instant
	}
	_, offsetBefore := began.Add(-time.Second).Zone()
	if earlier := wallClock.Add(-time.Duration(offsetBefore) * time.Second); earlier.Before(began) {
		return earlier
	}
	return instant
}

// latest returns the last scheduled time that is after since and not after now, or zero. It uses binary search, so that a long
// downtime costs little even for a schedule that fires every second.
func (t parsedSchedule) latest(since, now time.Time) time.Time {
	if !now.After(since) {
		return time.Time{}
	}
	from := func(seconds int) time.Time { return t.next(since.Add(time.Duration(seconds) * time.Second)) }
	nothingLeft := sort.Search(int(now.Sub(since)/time.Second)+1, func(seconds int) bool {
		next := from(seconds)
		return next.IsZero() || next.After(now)
	})
	if nothingLeft <= 0 {
		return time.Time{}
	}
	return from(nothingLeft - 1)
}

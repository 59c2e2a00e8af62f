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

// everyHour is the bits of a cron line's hours when it names all 24.
const everyHour = 1<<24 - 1

// timetable is the times of one schedule.
type timetable struct {
	v1alpha1.Schedule
	line *cron.SpecSchedule
	zone *time.Location
}

func timetableOf(schedule v1alpha1.Schedule) (timetable, error) {
	line, errLine := parseLine(schedule.Cron)
	zone, errZone := parseZone(schedule.TimeZone)
	return timetable{schedule, line, zone}, errors.Join(errLine, errZone)
}

func parseLine(text string) (*cron.SpecSchedule, error) {
	const example = `write minute, hour, day, month and weekday, such as "30 2 * * MON-FRI"; seconds may come first`
	switch text = strings.TrimSpace(text); {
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
	// Only @every gives another type. Its location is time.Local, which to the library means that of the time it is given.
	line := parsed.(*cron.SpecSchedule)
	// The library would search five years, a second at a time, for a field with no value.
	if slices.Contains([]uint64{line.Second, line.Minute, line.Hour, line.Dom, line.Month, line.Dow}, 0) {
		return nil, fmt.Errorf("%q has a field with no value; %s", text, example)
	}
	if line.Next(time.Unix(0, 0).UTC()).IsZero() {
		return nil, fmt.Errorf("%q never comes; name a day that the month has", text)
	}
	return line, nil
}

func parseZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		return nil, fmt.Errorf("unknown time zone %q; use an IANA name, such as Europe/London", name)
	}
	return zone, nil
}

// next gives the first time after the given one, or zero if there is none.
func (t timetable) next(after time.Time) time.Time {
	if t.StartTime != nil && after.Before(t.StartTime.Time) {
		after = t.StartTime.Add(-time.Nanosecond)
	}
	next := t.nextOfLine(after)
	if t.EndTime != nil && next.After(t.EndTime.Time) {
		return time.Time{}
	}
	return next.UTC()
}

// nextOfLine gives a set time of day exactly once, even on a day when the clocks skip or repeat it.
// The library alone would lose that run, or start it twice.
func (t timetable) nextOfLine(after time.Time) time.Time {
	if t.line.Hour&everyHour == everyHour {
		return t.line.Next(after.In(t.zone))
	}
	for reading := t.line.Next(readingAt(after.In(t.zone))); !reading.IsZero(); reading = t.line.Next(reading) {
		if instant := firstReaches(t.zone, reading); instant.After(after) {
			return instant
		}
	}
	return time.Time{}
}

// readingAt gives what a clock on the wall shows, as a time in UTC.
func readingAt(instant time.Time) time.Time {
	_, offset := instant.Zone()
	return instant.UTC().Add(time.Duration(offset) * time.Second)
}

// firstReaches gives the instant at which a zone's clocks first show or pass a reading.
func firstReaches(zone *time.Location, reading time.Time) time.Time {
	instant := time.Date(reading.Year(), reading.Month(), reading.Day(), reading.Hour(), reading.Minute(), reading.Second(), 0, zone)
	began, ends := instant.ZoneBounds()
	switch shown := readingAt(instant); {
	case shown.Before(reading):
		return ends
	case shown.After(reading):
		return began
	case began.IsZero():
		return instant
	}
	_, offsetBefore := began.Add(-time.Second).Zone()
	if earlier := reading.Add(-time.Duration(offsetBefore) * time.Second); earlier.Before(began) {
		return earlier
	}
	return instant
}

// latest gives the last time that is after since and not after now, or zero.
// It bisects, so that a year of missed seconds costs no more than a few.
func (t timetable) latest(since, now time.Time) time.Time {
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

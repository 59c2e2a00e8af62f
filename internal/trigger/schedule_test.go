package trigger

import (
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

func parsed[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

const layout = "2006-01-02 15:04:05"

func utc(t *testing.T, text string) time.Time {
	t.Helper()
	instant, err := time.Parse(layout, text)
	if err != nil {
		t.Fatal(err)
	}
	return instant
}

func TestTimes(t *testing.T) {
	for _, c := range []struct {
		name, schedule, after string
		// want are the next times in UTC, and "end" if no more follow.
		want string
	}{
		{"five fields", `cron: "*/20 * * * *"`, "2030-01-01 10:00:00", "2030-01-01 10:20:00, 2030-01-01 10:40:00"},
		{"six fields", `cron: "15 0 3 * * MON"`, "2030-01-01 00:00:00", "2030-01-07 03:00:15, 2030-01-14 03:00:15"},
		{"a name in a zone", `{cron: "@daily", timeZone: Asia/Kolkata}`, "2030-01-01 00:00:00", "2030-01-01 18:30:00"},
		{"hourly in a zone", `{cron: "@hourly", timeZone: Asia/Kolkata}`, "2030-01-01 00:00:00", "2030-01-01 00:30:00"},
		{"a leap day", `cron: "0 0 29 2 *"`, "2030-01-01 00:00:00", "2032-02-29 00:00:00"},
		{"both bounds count", `{cron: "@hourly", startTime: "2040-01-01T05:00:00Z", endTime: "2040-01-01T07:00:00+01:00"}`, "2030-01-01 00:00:00",
			"2040-01-01 05:00:00, 2040-01-01 06:00:00, end"},
		{"a skipped time, west", `{cron: "30 2 * * *", timeZone: America/New_York}`, "2030-03-09 00:00:00",
			"2030-03-09 07:30:00, 2030-03-10 07:00:00, 2030-03-11 06:30:00"},
		{"a skipped time, east", `{cron: "30 2 * * *", timeZone: Europe/Berlin}`, "2030-03-30 00:00:00",
			"2030-03-30 01:30:00, 2030-03-31 01:00:00, 2030-04-01 00:30:00"},
		{"a repeated time, west", `{cron: "30 1 * * *", timeZone: America/New_York}`, "2030-11-03 00:00:00", "2030-11-03 05:30:00, 2030-11-04 06:30:00"},
		{"a repeated time, east", `{cron: "30 2 * * *", timeZone: Europe/Berlin}`, "2030-10-27 00:00:00", "2030-10-27 00:30:00, 2030-10-28 01:30:00"},
		{"every hour includes a repeated one", `{cron: "30 * * * *", timeZone: Europe/Berlin}`, "2030-10-27 00:00:00",
			"2030-10-27 00:30:00, 2030-10-27 01:30:00, 2030-10-27 02:30:00"},
	} {
		t.Run(c.name, func(t *testing.T) {
			times, err := parseSchedule(parsed[v1alpha1.Schedule](t, c.schedule))
			if err != nil {
				t.Fatal(err)
			}
			since := utc(t, c.after)
			last := since
			for want := range strings.SplitSeq(c.want, ", ") {
				next := times.next(last)
				if want == "end" {
					if latest := times.latest(since, last.AddDate(1, 0, 0)); !next.IsZero() || !latest.Equal(last) {
						t.Errorf("after the end, next is %s and latest %s", next, latest)
					}
					return
				}
				if next.UTC().Format(layout) != want {
					t.Fatalf("after %s comes %s, want %s", last, next, want)
				}
				if got := times.latest(since, next); !got.Equal(next) {
					t.Errorf("at %s, the latest is %s", next, got)
				}
				if got := times.latest(last, next.Add(-time.Second)); !got.IsZero() {
					t.Errorf("just before %s, %s is due", next, got)
				}
				last = next
			}
		})
	}
}

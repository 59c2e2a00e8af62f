package compile

import (
	"cmp"
	"fmt"
	"time"

	"weft.dev/weft/pkg/apis/weft"
)

// TriggerAnnotations say when and why a run was started. Its children get them too.
var TriggerAnnotations = []string{weft.ScheduledTimeAnnotation, weft.PreviousScheduledTimeAnnotation, weft.TriggerTimeAnnotation, weft.TriggerCauseAnnotation}

// TriggerVariables are the names that may follow "context.trigger.".
var TriggerVariables = []string{"scheduledTime", "scheduledDate", "previousScheduledTime", "previousScheduledDate", "type", "cause"}

// TriggerVariablesAfter returns each of TriggerVariables with a prefix.
func TriggerVariablesAfter(prefix string) (names []string) {
	for _, name := range TriggerVariables {
		names = append(names, prefix+name)
	}
	return names
}

// Trigger says when and why a run was started. Its times have the offset of the schedule's time zone.
type Trigger struct {
	Scheduled, Previous time.Time
	Type, Cause         string
}

// TriggerOf reads a run's metadata. A run that no schedule started is for the time when it was triggered or, failing that, started.
func TriggerOf(labels, annotations map[string]string, started time.Time) (Trigger, error) {
	var firstErr error
	read := func(annotation string, otherwise time.Time) time.Time {
		text, given := annotations[annotation]
		if !given {
			return otherwise
		}
		parsed, err := time.Parse(time.RFC3339, text)
		if err != nil {
			firstErr = cmp.Or(firstErr, fmt.Errorf("the annotation %s is %.60q; write a time such as 2030-01-31T02:30:00Z", annotation, text))
		}
		return parsed
	}
	t := Trigger{Type: labels[weft.TriggerTypeLabel], Cause: annotations[weft.TriggerCauseAnnotation]}
	t.Scheduled = read(weft.ScheduledTimeAnnotation, read(weft.TriggerTimeAnnotation, started.UTC()))
	t.Previous = read(weft.PreviousScheduledTimeAnnotation, t.Scheduled)
	return t, firstErr
}

// Trigger is TriggerOf the run.
func (s *Source) Trigger() (Trigger, error) { return TriggerOf(s.Labels, s.Annotations, s.Started) }

// Variables has the value of each of TriggerVariables.
func (t Trigger) Variables() map[string]string {
	return map[string]string{
		"scheduledTime": t.Scheduled.Format(time.RFC3339), "scheduledDate": t.Scheduled.Format(time.DateOnly),
		"previousScheduledTime": t.Previous.Format(time.RFC3339), "previousScheduledDate": t.Previous.Format(time.DateOnly),
		"type": t.Type, "cause": t.Cause,
	}
}

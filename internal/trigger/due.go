package trigger

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/core/contenthash"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// The values of weft.TriggerTypeLabel, which are kfp-operator's.
const (
	TypeSchedule         = "schedule"
	TypeOnChangePipeline = "onChangePipeline"
	TypeOnChangeRunSpec  = "onChangeRunSpec"
	TypeRunConfiguration = "runConfiguration"
)

// cause is one trigger that is due.
type cause struct{ kind, source, detail string }

// due is the triggers that have fired. Each compares the current state with the last one that it handled, so however many
// changes there have been, they start one run.
type due struct {
	// cause is the first trigger that is due, or nil.
	cause *cause
	// scheduled is the latest scheduled time that is due, or zero.
	scheduled time.Time
	// handled replaces status.triggers if the run starts.
	handled v1alpha1.SeenTriggers
}

func (d *due) setCause(kind, source, detail string) {
	if d.cause == nil {
		d.cause = &cause{kind, source, detail}
	}
}

// evaluateTriggers returns what is due. It also drops removed triggers from the status, so that adding one again counts as a
// change.
func (p *pass) evaluateTriggers() (due, error) {
	var d due
	p.evaluateSuccesses(&d)
	if err := p.evaluateChanges(&d); err != nil {
		return d, err
	}
	err := p.evaluateSchedules(&d)
	return d, err
}

func (p *pass) evaluateSuccesses(d *due) {
	kept := map[string]types.UID{}
	d.handled.RunConfigurations = map[string]types.UID{}
	for _, name := range p.Config.Spec.Triggers.RunConfigurations {
		seen, ok := p.Status.Triggers.RunConfigurations[name]
		if ok {
			kept[name], d.handled.RunConfigurations[name] = seen, seen
		}
		if success := p.latestSuccess(name); success != nil && success.UID != seen {
			d.handled.RunConfigurations[name] = success.UID
			d.setCause(TypeRunConfiguration, name, string(success.UID))
		}
	}
	p.Status.Triggers.RunConfigurations = kept
}

func (p *pass) evaluateChanges(d *due) (err error) {
	spec, seen := &p.Config.Spec, &p.Status.Triggers
	if !slices.Contains(spec.Triggers.OnChange, v1alpha1.OnChangePipeline) {
		seen.Pipeline = ""
	} else if p.Definition != nil {
		d.handled.Pipeline = p.Definition.Version
		if d.handled.Pipeline != seen.Pipeline {
			d.setCause(TypeOnChangePipeline, spec.Run.Ref.Name, d.handled.Pipeline)
		}
	}
	if !slices.Contains(spec.Triggers.OnChange, v1alpha1.OnChangeRunSpec) {
		seen.RunSpec = ""
		return nil
	}
	d.handled.RunSpec, err = versionOf(spec.Run)
	if d.handled.RunSpec != seen.RunSpec {
		d.setCause(TypeOnChangeRunSpec, p.Config.Name, d.handled.RunSpec)
	}
	return err
}

func versionOf(run v1alpha1.RunTemplate) (string, error) {
	run.Params = slices.SortedFunc(slices.Values(run.Params), func(a, b v1alpha1.RunParam) int { return strings.Compare(a.Name, b.Name) })
	return contenthash.Of(run)
}

func (p *pass) evaluateSchedules(d *due) error {
	kept := map[string]metav1.Time{}
	d.handled.Schedules = map[string]metav1.Time{}
	for _, schedule := range p.Config.Spec.Triggers.Schedules {
		times, err := parseSchedule(schedule)
		if err != nil {
			return err
		}
		id, err := contenthash.Of(schedule)
		if err != nil {
			return err
		}
		since := p.handledUntil(id)
		// If this replica's clock is behind the last leader's, moving back to now would start a run for the same time twice.
		until := slices.MaxFunc([]time.Time{since, p.now}, time.Time.Compare)
		kept[id], d.handled.Schedules[id] = metav1.NewTime(since), metav1.NewTime(until)
		if latest := times.latest(since, p.now); latest.After(d.scheduled) {
			d.scheduled = latest
		}
		if next := metav1.NewTime(times.next(until)); !next.IsZero() && (p.Status.NextScheduleTime == nil || next.Before(p.Status.NextScheduleTime)) {
			p.Status.NextScheduleTime = &next
		}
	}
	p.Status.Triggers.Schedules = kept
	if !d.scheduled.IsZero() {
		d.setCause(TypeSchedule, p.Config.Name, d.scheduled.Format(time.RFC3339))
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

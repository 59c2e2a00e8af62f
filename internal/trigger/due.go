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

// due is what the triggers ask for. They compare levels, so all that is due makes one run.
type due struct {
	// cause is the first trigger that is due, or nil.
	cause *cause
	// scheduled is the latest scheduled time that is due, or zero.
	scheduled time.Time
	// served replaces status.triggers if the run starts.
	served v1alpha1.SeenTriggers
}

func (d *due) because(kind, source, detail string) {
	if d.cause == nil {
		d.cause = &cause{kind, source, detail}
	}
}

// due also makes the status forget the triggers that were removed, so that adding one again counts as a change.
func (p *pass) due() (due, error) {
	var d due
	p.successesDue(&d)
	if err := p.changesDue(&d); err != nil {
		return d, err
	}
	err := p.schedulesDue(&d)
	return d, err
}

func (p *pass) successesDue(d *due) {
	kept := map[string]types.UID{}
	d.served.RunConfigurations = map[string]types.UID{}
	for _, name := range p.Config.Spec.Triggers.RunConfigurations {
		seen, ok := p.Status.Triggers.RunConfigurations[name]
		if ok {
			kept[name], d.served.RunConfigurations[name] = seen, seen
		}
		if success := p.latestSuccess(name); success != nil && success.UID != seen {
			d.served.RunConfigurations[name] = success.UID
			d.because(TypeRunConfiguration, name, string(success.UID))
		}
	}
	p.Status.Triggers.RunConfigurations = kept
}

func (p *pass) changesDue(d *due) (err error) {
	spec, seen := &p.Config.Spec, &p.Status.Triggers
	if !slices.Contains(spec.Triggers.OnChange, v1alpha1.OnChangePipeline) {
		seen.Pipeline = ""
	} else if p.Definition != nil {
		if d.served.Pipeline = p.Definition.Version; d.served.Pipeline != seen.Pipeline {
			d.because(TypeOnChangePipeline, spec.Run.Ref.Name, d.served.Pipeline)
		}
	}
	if !slices.Contains(spec.Triggers.OnChange, v1alpha1.OnChangeRunSpec) {
		seen.RunSpec = ""
	} else if d.served.RunSpec, err = versionOf(spec.Run); d.served.RunSpec != seen.RunSpec {
		d.because(TypeOnChangeRunSpec, p.Config.Name, d.served.RunSpec)
	}
	return err
}

func versionOf(run v1alpha1.RunTemplate) (string, error) {
	run.Params = slices.SortedFunc(slices.Values(run.Params), func(a, b v1alpha1.RunParam) int { return strings.Compare(a.Name, b.Name) })
	return contenthash.Of(run)
}

func (p *pass) schedulesDue(d *due) error {
	kept := map[string]metav1.Time{}
	d.served.Schedules = map[string]metav1.Time{}
	for _, schedule := range p.Config.Spec.Triggers.Schedules {
		times, err := timetableOf(schedule)
		if err != nil {
			return err
		}
		id, err := contenthash.Of(schedule)
		if err != nil {
			return err
		}
		since := p.servedUntil(id)
		// A clock that is behind the last leader's must not serve a time again.
		until := slices.MaxFunc([]time.Time{since, p.now}, time.Time.Compare)
		kept[id], d.served.Schedules[id] = metav1.NewTime(since), metav1.NewTime(until)
		if latest := times.latest(since, p.now); latest.After(d.scheduled) {
			d.scheduled = latest
		}
		if next := metav1.NewTime(times.next(until)); !next.IsZero() && (p.Status.NextScheduleTime == nil || next.Before(p.Status.NextScheduleTime)) {
			p.Status.NextScheduleTime = &next
		}
	}
	p.Status.Triggers.Schedules = kept
	if !d.scheduled.IsZero() {
		d.because(TypeSchedule, p.Config.Name, d.scheduled.Format(time.RFC3339))
	}
	return nil
}

// servedUntil counts a new or edited schedule from now, so that it starts nothing for the past.
// One that was created while no controller ran counts from its creation.
func (p *pass) servedUntil(schedule string) time.Time {
	switch seen, ok := p.Status.Triggers.Schedules[schedule]; {
	case ok:
		return seen.Time
	case p.Status.ObservedGeneration == 0:
		return p.Config.CreationTimestamp.Time
	default:
		return p.now
	}
}

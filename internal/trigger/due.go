package trigger

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/core/contenthash"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// The values of weft.TriggerTypeLabel, of which the first four are kfp-operator's.
const (
	TypeSchedule         = "schedule"
	TypeOnChangePipeline = "onChangePipeline"
	TypeOnChangeRunSpec  = "onChangeRunSpec"
	TypeRunConfiguration = "runConfiguration"
	TypeManual           = "manual"
	TypeBackfill         = "backfill"
)

// cause is one trigger that is due.
type cause struct{ kind, source, detail string }

// noTime is the scheduled time of a run that no schedule started.
var noTime time.Time

// dueRun is a run that should start.
type dueRun struct {
	cause
	times v1alpha1.RunTimes
	// unmerged is that of v1alpha1.RunRef.
	unmerged bool
	// outputs, if set, replaces the latest success of the cause's source.
	outputs *v1alpha1.SucceededRun
	// request is set if the run answers one. params and resume are that request's.
	request *v1alpha1.RequestStatus
	params  []v1alpha1.RunParam
	resume  *v1alpha1.RunTemplate
	// markHandled changes the status so that the run is no longer due.
	markHandled func()
}

// due is the triggers that have fired. Each compares the current state with the last one that it handled, so however many
// changes there have been, they start one run.
type due struct {
	// cause is the first trigger that is due, or nil.
	cause *cause
	// scheduled is the scheduled time to start a run for, and oldest the first that is due. Both may be zero.
	scheduled, oldest time.Time
	// followed is the success that is the cause, if one is.
	followed v1alpha1.RunTimes
	// handled replaces status.triggers if the run starts.
	handled v1alpha1.SeenTriggers
}

func (d *due) setCause(kind, source, detail string) {
	if d.cause == nil {
		d.cause = &cause{kind, source, detail}
	}
}

// triggeredRuns returns the runs that the triggers ask for. It also drops removed triggers from the status, so that adding one
// again counts as a change.
func (p *pass) triggeredRuns() ([]dueRun, error) {
	var d due
	runs := p.followedRuns()
	d.handled.UnmergedCounts = p.Status.Triggers.UnmergedCounts
	p.evaluateSuccesses(&d)
	if err := cmp.Or(p.evaluateChanges(&d), p.evaluateSchedules(&d)); err != nil || d.cause == nil {
		return runs, err
	}
	run := dueRun{cause: *d.cause, times: p.inheritedTimes(d.followed), markHandled: func() { p.markHandled(d) }}
	if !d.scheduled.IsZero() {
		run.times, run.unmerged = p.timetable.timesAt(p.now, d.scheduled), p.Config.Spec.CatchUp == v1alpha1.CatchUpAll
	}
	return append(runs, run), nil
}

func (p *pass) markHandled(d due) {
	p.Status.Triggers = d.handled
	if !d.scheduled.IsZero() {
		p.Status.LastScheduleTime = new(metav1.NewTime(d.scheduled))
	}
	if d.oldest.Before(d.scheduled) {
		p.recordSkipped(d.oldest, p.timetable.previous(d.scheduled), "a later time is due too; catchUp: all would run each")
	}
}

func (p *pass) evaluateSuccesses(d *due) {
	kept := map[string]types.UID{}
	d.handled.RunConfigurations = map[string]types.UID{}
	for _, name := range p.Config.Spec.Triggers.RunConfigurations {
		seen, ok := p.Status.Triggers.RunConfigurations[name]
		if ok {
			kept[name], d.handled.RunConfigurations[name] = seen, seen
		}
		if success := p.latestSuccess(name); success != nil && success.UID != seen && !p.awaitsTurn(name, success.UID) {
			if d.handled.RunConfigurations[name] = success.UID; d.cause == nil {
				d.followed = success.RunTimes
			}
			d.setCause(TypeRunConfiguration, name, string(success.UID))
		}
	}
	p.Status.Triggers.RunConfigurations = kept
}

func (p *pass) evaluateChanges(d *due) (err error) {
	spec, seen := &p.Config.Spec, &p.Status.Triggers
	if !slices.Contains(spec.Triggers.OnChange, v1alpha1.OnChangePipeline) {
		seen.Pipeline = ""
	} else if p.Definition != nil && p.Definition.Version != "" {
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

// Package trigger decides when a RunConfiguration starts a run. It has no clients, and time is an argument.
//
// A run starts in three steps, so that a crash between any two neither loses nor repeats it. Decide puts the run in
// status.starting, in the same write that marks its triggers as handled. The controller creates it under the name that is stored
// there. Started then moves it to status.active.
package trigger

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// maxActive bounds the status, and the runs that pile up when each takes longer than the time between them.
const maxActive = 100

// maxMessageBytes bounds each message in the status and in events.
const maxMessageBytes = 2048

// The reasons of Ready when it is True.
const (
	ReasonWatching      = "Watching"
	ReasonSuspended     = "Suspended"
	ReasonWaitingForRun = "WaitingForRun"
)

// The reasons of Ready when it is False.
const (
	ReasonInvalid            = "Invalid"
	ReasonDefinitionNotFound = "DefinitionNotFound"
	ReasonDefinitionNotReady = "DefinitionNotReady"
	ReasonTriggerCycle       = "TriggerCycle"
	ReasonTriggerNotFound    = "TriggerNotFound"
	ReasonNoTrigger          = "NoTrigger"
	ReasonWaitingForOutput   = "WaitingForOutput"
	ReasonArtifactNotShared  = "ArtifactNotShared"
	ReasonTooLarge           = "TooLarge"
	ReasonTooManyRuns        = "TooManyRuns"
	ReasonCannotCreate       = "CannotCreate"
)

// Facts is the state of the cluster that a decision depends on.
type Facts struct {
	Config *v1alpha1.RunConfiguration
	// Definition is nil if there is none.
	Definition *Definition
	// Others contains the RunConfigurations that References names, if they exist.
	Others map[string]*v1alpha1.RunConfiguration
	// Cycle is a chain of triggers that leads from Config back to it, such as [a b a], or nil.
	Cycle []string
	// Followers are the RunConfigurations that Config's successes trigger.
	Followers []*v1alpha1.RunConfiguration
	// Runs contains those of the runs in status.active, and of the Unfollowed ones of Others, that exist.
	Runs map[types.UID]*v1beta1.CustomRun
	// ToResume contains those of the AwaitedResumes that exist, by name.
	ToResume map[string]*v1beta1.CustomRun
}

// Definition is the state of the Graph or KFPPipeline.
type Definition struct {
	// Version is empty while its content has not been checked, or compiled.
	Version string
	// Problem says why it cannot run.
	Problem string
}

// Decision is a status to store, and what to do once that has succeeded.
type Decision struct {
	Status v1alpha1.RunConfigurationStatus
	Events []Event
	// Cancel lists the runs that a new one replaces.
	Cancel []v1alpha1.RunRef
}

// Event is a Kubernetes event about the RunConfiguration.
type Event struct{ Type, Reason, Message string }

// readiness is the Ready condition.
type readiness struct {
	ready           bool
	reason, message string
}

func ready(reason, format string, args ...any) *readiness {
	return &readiness{true, reason, fmt.Sprintf(format, args...)}
}

func notReady(reason, format string, args ...any) *readiness {
	return &readiness{false, reason, fmt.Sprintf(format, args...)}
}

// pass builds one Decision.
type pass struct {
	Facts
	Decision
	now       time.Time
	timetable timetable
}

func newPass(facts Facts, now time.Time) *pass {
	// The status keeps whole seconds.
	return &pass{Facts: facts, Decision: Decision{Status: *facts.Config.Status.DeepCopy()}, now: now.Truncate(time.Second)}
}

// Decide records the runs that have finished, and starts at most one new run.
func Decide(facts Facts, now time.Time) Decision {
	p := newPass(facts, now)
	p.timetable, _ = parseTimetable(p.Config.Spec.Triggers.Schedules) // check reports the error
	p.collectFinished()
	p.dropFollowed()
	if p.Status.Starting == nil {
		state := p.startIfDue()
		if state != nil {
			p.setReady(state)
		}
		p.Status.ObservedGeneration = p.Config.Generation
	}
	return p.Decision
}

// startIfDue starts a run if one is due and nothing blocks it. It returns the Ready condition, or nil to leave that as it is.
func (p *pass) startIfDue() *readiness {
	p.Status.NextScheduleTime = nil
	if problems := check(p.Config.Name, &p.Config.Spec); len(problems) > 0 {
		return notReady(ReasonInvalid, "%s", problems)
	}
	runs, err := p.triggeredRuns()
	if err != nil {
		return notReady(ReasonInvalid, "%v", err)
	}
	// People suspend a RunConfiguration in order to mend it, so requests go on.
	held := p.whyTriggersHeld()
	if held != nil {
		runs = nil
	}
	runs = append(runs, p.requestedRuns()...)
	if definition := p.Definition; definition != nil && definition.Version == "" && definition.Problem == "" {
		return held
	}
	unusable := p.whyDefinitionUnusable()
	_, warning, blocked := p.resolveOutputs(p.Config.Spec.Run.Params, dueRun{})
	for _, run := range runs {
		why := unusable
		if why == nil {
			why = p.start(run)
		}
		if why == nil {
			break
		}
		if blocked = cmp.Or(blocked, why); run.request != nil {
			run.request.Waiting = plain.ClipEnd(why.message, maxMessageBytes)
		}
	}
	return cmp.Or(held, unusable, blocked, warning, p.triggerWarning(), ready(ReasonWatching, "waiting for the next trigger"))
}

func (p *pass) whyTriggersHeld() *readiness {
	switch {
	case p.Config.Spec.Suspend:
		p.Status.NextScheduleTime = nil
		return ready(ReasonSuspended, "spec.suspend is set")
	case len(p.Cycle) > 0:
		return notReady(ReasonTriggerCycle, "these would trigger each other without end: %s; remove one from a spec.triggers.runConfigurations",
			strings.Join(p.Cycle, " runs after "))
	default:
		return nil
	}
}

func (p *pass) whyDefinitionUnusable() *readiness {
	switch ref := p.Config.Spec.Run.Ref; {
	case p.Definition == nil && ref.Version != "":
		return notReady(ReasonDefinitionNotFound, "%s %q has no version %q; take spec.run.ref.version from its status.versions", ref.Kind, ref.Name, ref.Version)
	case p.Definition == nil:
		return notReady(ReasonDefinitionNotFound, "there is no %s %q; apply it, or correct spec.run.ref", ref.Kind, ref.Name)
	case p.Definition.Problem != "":
		return notReady(ReasonDefinitionNotReady, "%s %q cannot run: %s", ref.Kind, ref.Name, p.Definition.Problem)
	default:
		return nil
	}
}

// applyConcurrencyPolicy returns why a due run must wait for the active ones, or nil. Under Replace it also lists those to
// cancel. A run for the past replaces none.
func (p *pass) applyConcurrencyPolicy(due dueRun) *readiness {
	active := p.Status.Active
	switch policy := p.Config.Spec.ConcurrencyPolicy; {
	case due.unmerged && len(p.Status.UnmergedSuccesses) >= maxActive:
		return notReady(ReasonTooManyRuns, "a run is due, and a RunConfiguration that follows this one has yet to start after %d successes; see why it waits", len(p.Status.UnmergedSuccesses))
	case len(active) == 0:
		return nil
	case policy == v1alpha1.ConcurrencyForbid, policy == v1alpha1.ConcurrencyReplace && due.unmerged:
		return ready(ReasonWaitingForRun, "a run is due, and starts when %s has ended", active[0].Name)
	case policy == v1alpha1.ConcurrencyReplace:
		for _, run := range active {
			if !p.Runs[run.UID].IsCancelled() && !slices.Contains(p.Cancel, run) {
				p.Cancel = append(p.Cancel, run)
			}
		}
		return ready(ReasonWaitingForRun, "a run is due, and starts when %s has stopped", active[0].Name)
	case len(active) >= maxActive:
		return notReady(ReasonTooManyRuns, "a run is due, and %d are still going; cancel some, or set spec.concurrencyPolicy", len(active))
	default:
		return nil
	}
}

// triggerWarning reports triggers that cannot fire. They block no run.
func (p *pass) triggerWarning() *readiness {
	triggers := p.Config.Spec.Triggers
	for _, name := range triggers.RunConfigurations {
		if p.Others[name] == nil {
			return notReady(ReasonTriggerNotFound, "there is no RunConfiguration %q; apply it, or correct spec.triggers.runConfigurations", name)
		}
	}
	switch {
	case p.Status.NextScheduleTime != nil || len(triggers.OnChange)+len(triggers.RunConfigurations) > 0:
		return nil
	case len(triggers.Schedules) > 0:
		return notReady(ReasonNoTrigger, "every schedule has ended; remove its endTime, or add a trigger")
	default:
		return notReady(ReasonNoTrigger, "nothing starts a run; add one of spec.triggers")
	}
}

// setReady sets the Ready condition, and records a warning event when it is False for a new reason.
func (p *pass) setReady(state *readiness) {
	condition := metav1.Condition{
		Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: state.reason, Message: plain.ClipEnd(state.message, maxMessageBytes),
		ObservedGeneration: p.Config.Generation, LastTransitionTime: metav1.NewTime(p.now),
	}
	if !state.ready {
		condition.Status = metav1.ConditionFalse
		if old := meta.FindStatusCondition(p.Status.Conditions, v1alpha1.ConditionReady); old == nil || old.Reason != state.reason {
			p.recordEvent(corev1.EventTypeWarning, state.reason, "%s", condition.Message)
		}
	}
	meta.SetStatusCondition(&p.Status.Conditions, condition)
}

func (p *pass) recordEvent(eventType, reason, format string, args ...any) {
	p.Events = append(p.Events, Event{eventType, reason, fmt.Sprintf(format, args...)})
}

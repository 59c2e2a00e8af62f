// Package trigger decides when a RunConfiguration starts a run. It has no clients, and time is an argument.
//
// A run starts in three steps, so that a crash between any two neither loses nor repeats it:
// Decide puts it in status.starting in the same write that uses its triggers up, the run is created
// under the name that is stored there, and Started moves it to status.active.
package trigger

import (
	"fmt"
	"strings"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// maxActive bounds the status, and the runs that pile up when each takes longer than the time between them.
const maxActive = 100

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

// Facts is what the cluster holds.
type Facts struct {
	Config *v1alpha1.RunConfiguration
	// Definition is nil if there is none.
	Definition *Definition
	// Others holds those of References that exist.
	Others map[string]*v1alpha1.RunConfiguration
	// Cycle is what FindCycle gave.
	Cycle []string
	// Runs holds those of status.active that exist.
	Runs map[types.UID]*v1beta1.CustomRun
}

// Definition is the state of the Graph or KFPPipeline.
type Definition struct {
	// Version is empty while its content has not been checked.
	Version string
	// Fault says why it cannot run.
	Fault string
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

func unready(reason, format string, args ...any) *readiness {
	return &readiness{false, reason, fmt.Sprintf(format, args...)}
}

// pass is a Decision in the making.
type pass struct {
	Facts
	Decision
	now time.Time
}

func newPass(facts Facts, now time.Time) *pass {
	// The status keeps whole seconds.
	return &pass{facts, Decision{Status: *facts.Config.Status.DeepCopy()}, now.Truncate(time.Second)}
}

// Decide takes note of the runs that have ended, and starts at most one.
func Decide(facts Facts, now time.Time) Decision {
	p := newPass(facts, now)
	p.collectEnded()
	if p.Status.Starting == nil {
		if state := p.advance(); state != nil {
			p.mark(state)
		}
		p.Status.ObservedGeneration = p.Config.Generation
	}
	return p.Decision
}

// advance starts a run if one is due and nothing holds it back. It gives nil while there is nothing new to say.
func (p *pass) advance() *readiness {
	p.Status.NextScheduleTime = nil
	if problems := check(p.Config.Name, &p.Config.Spec); len(problems) > 0 {
		return unready(ReasonInvalid, "%s", problems)
	}
	due, err := p.due()
	switch ref := p.Config.Spec.Run.Ref; {
	case err != nil:
		return unready(ReasonInvalid, "%v", err)
	case p.Config.Spec.Suspend:
		p.Status.NextScheduleTime = nil
		return ready(ReasonSuspended, "spec.suspend is set")
	case len(p.Cycle) > 0:
		return unready(ReasonTriggerCycle, "these would trigger each other without end: %s; remove one from a spec.triggers.runConfigurations",
			strings.Join(p.Cycle, " runs after "))
	case p.Definition == nil:
		return unready(ReasonDefinitionNotFound, "there is no %s %q; apply it, or correct spec.run.ref", ref.Kind, ref.Name)
	case p.Definition.Version == "":
		return nil
	case p.Definition.Fault != "":
		return unready(ReasonDefinitionNotReady, "%s %q cannot run: %s", ref.Kind, ref.Name, p.Definition.Fault)
	}

	params, warning, hold := p.resolveParams()
	if hold == nil && due.cause != nil {
		if hold = p.makeRoom(); hold == nil {
			hold = p.start(due, params)
		}
	}
	for _, state := range []*readiness{hold, warning, p.idleTrigger()} {
		if state != nil {
			return state
		}
	}
	return ready(ReasonWatching, "waiting for the next trigger")
}

// makeRoom applies the concurrency policy to a run that is due, and gives nil if it may start.
func (p *pass) makeRoom() *readiness {
	active := p.Status.Active
	switch policy := p.Config.Spec.ConcurrencyPolicy; {
	case len(active) == 0:
		return nil
	case policy == v1alpha1.ConcurrencyForbid:
		return ready(ReasonWaitingForRun, "a run is due, and starts when %s has ended", active[0].Name)
	case policy == v1alpha1.ConcurrencyReplace:
		for _, run := range active {
			if !p.Runs[run.UID].IsCancelled() {
				p.Cancel = append(p.Cancel, run)
			}
		}
		return ready(ReasonWaitingForRun, "a run is due, and starts when %s has stopped", active[0].Name)
	case len(active) >= maxActive:
		return unready(ReasonTooManyRuns, "a run is due, and %d are still going; cancel some, or set spec.concurrencyPolicy", len(active))
	default:
		return nil
	}
}

// idleTrigger reports triggers that cannot fire. It holds nothing back.
func (p *pass) idleTrigger() *readiness {
	triggers := p.Config.Spec.Triggers
	for _, name := range triggers.RunConfigurations {
		if p.Others[name] == nil {
			return unready(ReasonTriggerNotFound, "there is no RunConfiguration %q; apply it, or correct spec.triggers.runConfigurations", name)
		}
	}
	switch {
	case p.Status.NextScheduleTime != nil || len(triggers.OnChange)+len(triggers.RunConfigurations) > 0:
		return nil
	case len(triggers.Schedules) > 0:
		return unready(ReasonNoTrigger, "every schedule has ended; remove its endTime, or add a trigger")
	default:
		return unready(ReasonNoTrigger, "nothing starts a run; add one of spec.triggers")
	}
}

// mark sets Ready, and warns once of each new reason for it to be False.
func (p *pass) mark(state *readiness) {
	condition := metav1.Condition{
		Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: state.reason, Message: shorten(state.message),
		ObservedGeneration: p.Config.Generation, LastTransitionTime: metav1.NewTime(p.now),
	}
	if !state.ready {
		condition.Status = metav1.ConditionFalse
		if old := meta.FindStatusCondition(p.Status.Conditions, v1alpha1.ConditionReady); old == nil || old.Reason != state.reason {
			p.tell(corev1.EventTypeWarning, state.reason, "%s", condition.Message)
		}
	}
	meta.SetStatusCondition(&p.Status.Conditions, condition)
}

func (p *pass) tell(kind, reason, format string, args ...any) {
	p.Events = append(p.Events, Event{kind, reason, fmt.Sprintf(format, args...)})
}

func shorten(message string) string {
	const maxBytes = 2048
	if len(message) <= maxBytes {
		return message
	}
	return strings.ToValidUTF8(message[:maxBytes], "") + "…"
}

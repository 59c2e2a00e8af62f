package cloudevents

import (
	"context"
	"fmt"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/internal/run/outputs"
	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/pkg/apis/weft"
)

// EventType is the type of the CloudEvent for a run that has finished.
const EventType = "dev.weft.run.finished.v1"

// These bound the controller's memory, and the event's size.
const (
	maxNodes     = 10_000
	maxArtifacts = 1000
)

// finishedRun is the event's data.
type finishedRun struct {
	Name             string             `json:"name"`
	Namespace        string             `json:"namespace"`
	UID              types.UID          `json:"uid"`
	Kind             string             `json:"kind"`
	Definition       string             `json:"definition,omitempty"`
	RunConfiguration string             `json:"runConfiguration,omitempty"`
	ScheduledTime    string             `json:"scheduledTime,omitempty"`
	Succeeded        bool               `json:"succeeded"`
	Reason           string             `json:"reason"`
	Message          string             `json:"message,omitempty"`
	StartTime        *metav1.Time       `json:"startTime"`
	CompletionTime   *metav1.Time       `json:"completionTime"`
	Results          map[string]string  `json:"results"`
	Artifacts        []outputs.Artifact `json:"artifacts"`
	// ArtifactsIncomplete is set if the run may have more than Artifacts lists.
	ArtifactsIncomplete bool `json:"artifactsIncomplete,omitempty"`
}

func eventOf(ctx context.Context, journals journal.Store, run *v1beta1.CustomRun) (e event.Event, err error) {
	condition := run.Status.GetCondition(apis.ConditionSucceeded)
	data := finishedRun{
		Name: run.Name, Namespace: run.Namespace, UID: run.UID, Kind: compile.TypeOf(&run.Spec).Kind, Definition: compile.DefinitionName(&run.Spec),
		RunConfiguration: run.Labels[weft.RunConfigurationLabel], ScheduledTime: run.Annotations[weft.ScheduledTimeAnnotation],
		Succeeded: condition.IsTrue(), Reason: condition.Reason, Message: condition.Message,
		StartTime: run.Status.StartTime, CompletionTime: run.Status.CompletionTime, Results: map[string]string{}, Artifacts: []outputs.Artifact{},
	}
	for _, result := range run.Status.Results {
		data.Results[result.Name] = result.Value
	}
	if err := data.addArtifacts(ctx, journals, run); err != nil {
		return e, err
	}
	e = event.New()
	e.SetType(EventType)
	e.SetID(string(run.UID))
	e.SetSource(fmt.Sprintf("/apis/%s/namespaces/%s/customruns/%s", v1beta1.SchemeGroupVersion, run.Namespace, run.Name))
	e.SetSubject(run.Name)
	e.SetTime(condition.LastTransitionTime.Inner.Time)
	return e, e.SetData(event.ApplicationJSON, data)
}

func (f *finishedRun) addArtifacts(ctx context.Context, journals journal.Store, run *v1beta1.CustomRun) error {
	// A plan that made the run fail with a panic would do so here too.
	details := status.Details(run)
	if details.Counts.Total > maxNodes || f.Reason == plan.ReasonInternalError {
		f.ArtifactsIncomplete = true
		return nil
	}
	_, past, err := journal.Load(ctx, journals, run, details.JournalBytes)
	var inspection *engine.Inspection
	if err == nil && past.Source != nil {
		inspection, err = past.Inspect(all.Kinds.CompilerFor(&run.Spec), engine.Controls{})
	}
	if f.ArtifactsIncomplete = journal.IsUnreadable(err); f.ArtifactsIncomplete {
		return nil
	}
	if inspection != nil {
		f.addArtifactsOf(inspection.Root)
	}
	return err
}

func (f *finishedRun) addArtifactsOf(node *engine.View) {
	// A group's results only repeat those of its parts.
	if len(node.Parts) == 0 {
		f.Artifacts = append(f.Artifacts, outputs.Artifacts(node.Path, node.Store, node.Outcome.Results)...)
	}
	if len(f.Artifacts) > maxArtifacts {
		f.Artifacts, f.ArtifactsIncomplete = f.Artifacts[:maxArtifacts], true
	}
	for _, part := range node.Parts {
		f.addArtifactsOf(part)
	}
}

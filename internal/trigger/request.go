package trigger

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// Request is one of a RunConfiguration's annotations that ask for runs.
type Request struct {
	v1alpha1.RunRequest
	ID string
	// Err says why it cannot be answered.
	Err error
}

// Requests returns a RunConfiguration's requests, oldest first.
func Requests(config *v1alpha1.RunConfiguration) (requests []Request) {
	for key, text := range config.Annotations {
		if id, found := strings.CutPrefix(key, weft.RequestAnnotationPrefix); found {
			request := Request{ID: id}
			if problems := strict.Decode([]byte(text), &request.RunRequest); len(problems) > 0 {
				request.Err = fmt.Errorf("%s: %s", problems[0].Field, problems[0].Message)
			} else {
				request.Err = checkRequest(config, &request.RunRequest)
			}
			requests = append(requests, request)
		}
	}
	slices.SortFunc(requests, func(a, b Request) int { return cmp.Or(a.Created.Compare(b.Created.Time), cmp.Compare(a.ID, b.ID)) })
	return requests
}

func checkRequest(config *v1alpha1.RunConfiguration, request *v1alpha1.RunRequest) error {
	switch resume := request.Resume; {
	case request.UID != config.UID:
		return fmt.Errorf("its uid is %q, and the RunConfiguration's is %s", request.UID, config.UID)
	case resume == nil:
	case request.Backfill != nil || len(resume.Params) > 0:
		return errors.New("resume goes with neither backfill nor params of its own; remove those")
	case len(validation.IsDNS1123Subdomain(resume.Annotations[weft.ResumeFromAnnotation])) > 0:
		return fmt.Errorf("resume lacks the annotation %s; name the run to resume there", weft.ResumeFromAnnotation)
	}
	for _, param := range request.Params {
		if param.Value == nil || param.ValueFrom != nil || param.CEL != "" {
			return fmt.Errorf("param %q must have a value, and nothing else", param.Name)
		}
	}
	return nil
}

// StatusOf returns the progress of a request, or nil if the controller has not seen it yet.
func StatusOf(status *v1alpha1.RunConfigurationStatus, id string) *v1alpha1.RequestStatus {
	if at := slices.IndexFunc(status.Requests, func(request v1alpha1.RequestStatus) bool { return request.ID == id }); at >= 0 {
		return &status.Requests[at]
	}
	return nil
}

// requestedRuns returns the next run of each request. A request's status lasts as long as its annotation, so that it is answered once.
func (p *pass) requestedRuns() (runs []dueRun) {
	requests := Requests(p.Config)
	statuses := make([]v1alpha1.RequestStatus, len(requests))
	for i, request := range requests {
		statuses[i] = *cmp.Or(StatusOf(&p.Status, request.ID), &v1alpha1.RequestStatus{ID: request.ID})
		status := &statuses[i]
		if status.Waiting = ""; status.Done {
			continue
		}
		run, err := p.nextRunOf(request, status)
		if err != nil {
			status.Done, status.Error = true, plain.ClipEnd(err.Error(), maxMessageBytes)
			p.recordEvent(corev1.EventTypeWarning, EventRequestRefused, "the annotation %s%s: %s", weft.RequestAnnotationPrefix, request.ID, status.Error)
		} else if run != nil {
			run.request, run.params = status, request.Params
			runs = append(runs, *run)
		}
	}
	p.Status.Requests = statuses
	return runs
}

// nextRunOf returns nil if a request has no run to start now.
func (p *pass) nextRunOf(request Request, status *v1alpha1.RequestStatus) (*dueRun, error) {
	markDone := func() { status.Done = true }
	switch {
	case request.Err != nil:
		return nil, request.Err
	case request.Backfill != nil:
		return p.nextOfBackfill(request.Backfill, status)
	case request.Resume != nil:
		old, name := request.Resume, request.Resume.Annotations[weft.ResumeFromAnnotation]
		if p.ToResume[name] == nil {
			return nil, fmt.Errorf("there is no CustomRun %q to resume; backfill its time, or use trigger", name)
		}
		for _, param := range p.ToResume[name].Spec.Params {
			old.Params = append(old.Params, v1alpha1.RunParam{Name: param.Name, Value: param.Value.DeepCopy()})
		}
		run := &dueRun{resume: old, unmerged: true, markHandled: markDone}
		run.cause = cause{old.Labels[weft.TriggerTypeLabel], old.Labels[weft.TriggerSourceLabel], old.Annotations[weft.TriggerCauseAnnotation]}
		run.times = v1alpha1.RunTimes{
			TriggerTime: old.Annotations[weft.TriggerTimeAnnotation], ScheduledTime: old.Annotations[weft.ScheduledTimeAnnotation],
			PreviousScheduledTime: old.Annotations[weft.PreviousScheduledTimeAnnotation],
		}
		return run, nil
	default:
		return &dueRun{cause: cause{TypeManual, p.Config.Name, request.ID}, times: p.timetable.timesAt(p.now, noTime), markHandled: markDone}, nil
	}
}

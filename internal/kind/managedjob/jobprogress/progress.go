// Package jobprogress reports the progress of a ManagedJob, with the statuses that the original operator uses. It reads
// the run's journal, which outlasts the children.
package jobprogress

import (
	"context"
	"fmt"
	"slices"
	"time"

	tektonv1beta1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/managedjob"
	"weft.dev/weft/internal/run/journal"
	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/pkg/apis/jobsmanager/v1beta1"
)

// Object is a ManagedJob whose spec is left undecoded, so that one with a malformed spec can still be given a status.
type Object struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              runtime.RawExtension `json:"spec"`
	Status            v1beta1.Status       `json:"status"`
}

// RunName is the name of the CustomRun that runs the object.
func (o *Object) RunName() string { return managedjob.Shorten(o.Name) }

// Workflow is a ManagedJob's groups, in the order of its spec.
type Workflow struct {
	Groups []Group
	// Cancelled is set if the run was stopped from outside.
	Cancelled bool
	// JournalBytes is the length of the journal that was replayed, or zero if none was.
	JournalBytes int
}

// Group is a group and its jobs.
type Group struct {
	Name string
	// After names the groups that it waits for, by their order or by name.
	After  []string
	Status v1beta1.Status
	Jobs   []Job
}

// Job is one job, over all its attempts.
type Job struct {
	Name   string
	After  []string
	Status v1beta1.Status
	// Launched and Ended are zero until the first attempt starts and the last one ends.
	Launched, Ended time.Time
	Message         string
}

// Read returns an object's progress. run is nil if it has none.
func Read(ctx context.Context, journals journal.Store, object *Object, run *tektonv1beta1.CustomRun) (Workflow, error) {
	if run == nil {
		return Outline(object), nil
	}
	stored, past, err := journal.Load(ctx, journals, run, status.Details(run).JournalBytes)
	if err != nil {
		return Workflow{}, fmt.Errorf("reading the journal of CustomRun %q: %w", run.Name, err)
	}
	source := past.Source
	if source == nil || source.Spec.CustomSpec == nil {
		return Outline(object), nil
	}
	inspection, err := past.Inspect(managedjob.Compile, engine.Controls{})
	if err != nil {
		return Workflow{}, err
	}
	views := map[string]*engine.View{}
	for _, view := range inspection.Root.Parts {
		views[view.Name] = view
	}
	workflow := describe(object.Name, source.Spec.CustomSpec.Spec.Raw, func(node string) Job { return jobOf(views[node], run.IsDone()) })
	workflow.Cancelled = inspection.Root.Outcome.State == plan.Cancelled
	workflow.JournalBytes = stored.Stored()
	return workflow, nil
}

// unknown is the status of a job whose run ended badly and has been deleted.
const unknown v1beta1.Status = "unknown"

// Outline returns what the object alone says of its progress.
func Outline(object *Object) Workflow {
	each, overall := v1beta1.Pending, object.Status
	if overall == v1beta1.Succeeded {
		each = overall
	} else if overall.Final() {
		each = unknown
	}
	return describe(object.Name, object.Spec.Raw, func(string) Job { return Job{Status: each} })
}

func describe(name string, spec []byte, progressOf func(node string) Job) Workflow {
	read, _ := managedjob.Read(name, spec) // an invalid spec is shown as far as it goes
	var workflow Workflow
	var earlierGroups []string
	for _, written := range read.Spec.Groups {
		group := Group{Name: written.Name, After: waits(written.Item, earlierGroups)}
		var earlierJobs []string
		for _, item := range written.Jobs {
			job := progressOf(managedjob.NodeName(written.Name, item.Name))
			job.Name, job.After = item.Name, waits(item.Item, earlierJobs)
			group.Jobs, earlierJobs = append(group.Jobs, job), append(earlierJobs, item.Name)
		}
		group.Status = statusOf(group.Jobs)
		workflow.Groups, earlierGroups = append(workflow.Groups, group), append(earlierGroups, written.Name)
	}
	return workflow
}

func waits(item v1beta1.Item, earlier []string) []string {
	var names []string
	if !item.Parallel {
		names = slices.Clip(earlier)
	}
	for _, dependency := range item.Dependencies {
		if !slices.Contains(names, dependency.Name) {
			names = append(names, dependency.Name)
		}
	}
	return names
}

func jobOf(view *engine.View, runEnded bool) Job {
	if view == nil {
		view = &engine.View{}
	}
	job := Job{Status: v1beta1.Pending, Message: view.Outcome.Message}
	for _, attempt := range view.Attempts {
		if job.Launched.IsZero() {
			job.Launched = attempt.Launched
		}
		if view.Outcome.State != "" {
			job.Ended = attempt.Ended
		}
	}
	switch state := view.Outcome.State; {
	case state == plan.Succeeded:
		job.Status = v1beta1.Succeeded
	case state == plan.Failed:
		job.Status = v1beta1.Failed
	case state != "" || runEnded:
		job.Status = v1beta1.Aborted
	case !job.Launched.IsZero():
		job.Status = v1beta1.Running
	}
	return job
}

func statusOf(jobs []Job) v1beta1.Status {
	counts := map[v1beta1.Status]int{}
	for _, job := range jobs {
		counts[job.Status]++
	}
	switch {
	case len(counts) == 1:
		return jobs[0].Status
	case counts[v1beta1.Failed] > 0:
		return v1beta1.Failed
	case counts[v1beta1.Aborted] > 0 && counts[v1beta1.Running] == 0:
		return v1beta1.Aborted
	default:
		return v1beta1.Running
	}
}

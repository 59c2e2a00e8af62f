package chaos

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

const (
	pod              = "Pod"
	taskRun          = "TaskRun"
	pipelineRun      = "PipelineRun"
	customRun        = "CustomRun"
	managedJob       = "ManagedJob"
	runConfiguration = "RunConfiguration"
)

// revision is etcd's count of writes, and the only clock that the checks use. Zero is never.
type revision int64

func (r revision) before(other revision) bool { return r != 0 && r < other }

type outcome struct {
	succeeded       bool
	reason, results string
}

type record struct {
	engine.Record
	stored revision
}

// object is the life of one UID.
type object struct {
	metav1.TypeMeta
	namespace, name string
	uid             types.UID
	owner           *object
	owned           []*object
	// step is its node's path, or its pipeline task's name.
	step, attempt string

	// deleted is when its deletion began, and gone when that ended.
	created, finished, deleted, gone revision
	seen                             time.Time
	outcome                          outcome
	message                          string
	// rewritten is a status that followed the final one.
	rewritten *outcome
	// edited is set for a TaskRun that holds text of an edited definition.
	edited bool
	// targeted is set once the test has chosen to delete it.
	targeted bool
	// hasFinalizer is set while it has the finalizer of Weft's children.
	hasFinalizer bool

	pod     *corev1.Pod
	journal []byte
	records []record
}

func (o *object) String() string { return o.Kind + " " + o.name }

func (o *object) top() *object {
	if o.owner == nil {
		return o
	}
	return o.owner.top()
}

// isChild reports whether Weft created it for a node.
func (o *object) isChild() bool {
	return o.owner != nil && o.owner.Kind == customRun && (o.Kind == taskRun || o.Kind == pipelineRun || o.Kind == customRun)
}

// deletedUnfinished reports whether its deletion began before it had a final status.
func (o *object) deletedUnfinished() bool { return o.deleted != 0 && !o.finished.before(o.deleted) }

// isLeftOver reports whether it is as nothing may stay once its run has ended.
func (o *object) isLeftOver() bool {
	return o.gone == 0 && (o.hasFinalizer || o.Kind == pod && o.finished == 0)
}

// all lists it and what is beneath it, as far as they match.
func (o *object) all(match func(*object) bool) []*object {
	var found []*object
	if match(o) {
		found = append(found, o)
	}
	for _, owned := range o.owned {
		found = append(found, owned.all(match)...)
	}
	return found
}

func ofKind(kind string) func(*object) bool { return func(o *object) bool { return o.Kind == kind } }

// job names its work in a way that all attempts, and all runs of a workload, share.
func (o *object) job() string {
	if o.owner == nil {
		return ""
	}
	return strings.Trim(o.owner.job()+"/"+o.step, "/")
}

// within reports whether a job is a task, one of its iterations, or inside it.
func within(job, task string) bool {
	return slices.ContainsFunc(strings.Split(job, "/"), func(part string) bool {
		name, _, _ := strings.Cut(part, "[")
		return name == task
	})
}

// busy reports whether it, or a pod beneath it, could be doing work just before a revision.
func (o *object) busy(at revision) bool {
	if o.created.before(at) && !o.finished.before(at) && !o.deleted.before(at) && !o.top().deleted.before(at) {
		return true
	}
	return slices.ContainsFunc(o.all(ofKind(pod)), func(p *object) bool {
		return p.created.before(at) && !p.finished.before(at) && !p.gone.before(at)
	})
}

// recorded is when a run first stored a matching record.
func (o *object) recorded(match func(record) bool) revision {
	if i := slices.IndexFunc(o.records, match); i >= 0 {
		return o.records[i].stored
	}
	return 0
}

// losses gives the names of the children that a run has called lost, and when.
func (o *object) losses() map[string]revision {
	launched, lost := map[string]string{}, map[string]revision{}
	for _, r := range o.records {
		if r.Type == engine.Launched {
			launched[r.Node] = r.Name
		} else if name := launched[r.Node]; name != "" && r.Outcome != nil && r.Outcome.Reason == plan.ReasonChildLost {
			lost[name] = r.stored
		}
	}
	return lost
}

// describe is for the log of a run that broke a promise.
func (o *object) describe() string {
	var text strings.Builder
	for _, each := range o.all(func(*object) bool { return true }) {
		fmt.Fprintf(&text, "%s at %q: created %d, finished %d, deleted %d (by the test: %t): %s %.300s\n",
			each, each.job(), each.created, each.finished, each.deleted, each.targeted, each.outcome.reason, each.message)
		for _, r := range each.records {
			fmt.Fprintf(&text, "    %d %s %s %s %s", r.stored, r.Type, r.Node, r.Name, r.Stop.Reason)
			if r.Outcome != nil {
				text.WriteString(r.Outcome.Reason)
			}
			text.WriteByte('\n')
		}
	}
	return text.String()
}

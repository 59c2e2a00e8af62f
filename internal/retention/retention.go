// Package retention says which finished runs may be deleted. A retention, a historyLimit and `tkn weft delete` all ask it.
package retention

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/run/resolve"
	"weft.dev/weft/internal/run/status"
	"weft.dev/weft/internal/trigger"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// Usage is what the objects of one namespace still need of its runs.
type Usage struct {
	// resumers names, for each CustomRun or PipelineRun that is being resumed, what resumes it. byKey does so for a resumeKey.
	resumers, byKey map[string]string
	// shielded names, for some successes with a resumeKey, an earlier run that the key would resume without them.
	shielded   map[types.UID]string
	unfinished map[types.UID]bool
	configs    map[types.UID]*v1alpha1.RunConfiguration
}

// UsageOf reads the objects of one namespace.
func UsageOf(runs []*v1beta1.CustomRun, pipelineRuns []*tektonv1.PipelineRun, configs []*v1alpha1.RunConfiguration) Usage {
	u := Usage{map[string]string{}, map[string]string{}, shieldedRuns(runs), map[types.UID]bool{}, map[types.UID]*v1alpha1.RunConfiguration{}}
	for _, config := range configs {
		u.configs[config.UID] = config
		for _, name := range trigger.AwaitedResumes(config) {
			u.resumers[name] = "RunConfiguration " + config.Name
		}
	}
	for _, parent := range pipelineRuns {
		if !parent.IsDone() {
			u.unfinished[parent.UID] = true
			u.addResume(parent, "PipelineRun "+parent.Name)
		}
	}
	// A resume looks back through the runs that the one before it resumed.
	added := map[types.UID]bool{}
	for more := true; more; {
		more = false
		for _, run := range runs {
			resumer := u.resumerOf(run)
			if !run.IsDone() {
				resumer = "run " + run.Name
			}
			if resumer != "" && !added[run.UID] {
				added[run.UID], more = true, true
				u.addResume(run, resumer)
			}
		}
	}
	return u
}

// shieldedRuns finds, for each key, the newest complete success that follows a run with work undone. If that success went first, the
// next run would resume the older one, and skip tasks that it must do again.
func shieldedRuns(runs []*v1beta1.CustomRun) map[types.UID]string {
	keyed := slices.DeleteFunc(slices.Clone(runs), func(run *v1beta1.CustomRun) bool {
		return run.Labels[weft.ResumeKeyLabel] == "" || run.Status.CompletionTime == nil
	})
	slices.SortFunc(keyed, func(a, b *v1beta1.CustomRun) int {
		return cmp.Or(a.Status.CompletionTime.Compare(b.Status.CompletionTime.Time), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	undone, newest, shielded := map[string]*v1beta1.CustomRun{}, map[string]*v1beta1.CustomRun{}, map[types.UID]string{}
	for _, run := range keyed {
		for _, key := range keysOf(run) {
			if resolve.LeftWorkUndone(run) {
				undone[key] = cmp.Or(undone[key], run)
			} else if undone[key] != nil {
				newest[key] = run
			}
		}
	}
	for key, success := range newest {
		shielded[success.UID] = undone[key].Name
		// A run inside another is deleted with that.
		for label := range success.Labels {
			_, shared := undone[key].Labels[label]
			if outer, found := strings.CutPrefix(label, weft.BeneathLabelPrefix); found && !shared {
				shielded[types.UID(outer)] = undone[key].Name
			}
		}
	}
	return shielded
}

// keysOf returns the keys of the runs that may resume one: those for its scheduled time, and those for none.
func keysOf(run *v1beta1.CustomRun) [2]string {
	return [2]string{keyOf(run), keyOf(&metav1.ObjectMeta{Labels: run.Labels})}
}

func (u Usage) addResume(object metav1.Object, resumer string) {
	if from := object.GetAnnotations()[weft.ResumeFromAnnotation]; from != "" {
		u.resumers[from] = resumer
	} else if key := object.GetLabels()[weft.ResumeKeyLabel]; key != "" {
		u.byKey[keyOf(object)] = resumer
	}
}

// keyOf includes the scheduled time, since a key resumes no run for another.
func keyOf(run metav1.Object) string {
	return fmt.Sprint(run.GetLabels()[weft.ResumeKeyLabel], " ", resolve.ScheduledTimeOf(run).Unix())
}

func (u Usage) resumerOf(run *v1beta1.CustomRun) string {
	if parent := compile.PipelineRunOf(run); parent != nil && u.resumers[parent.Name] != "" {
		return u.resumers[parent.Name]
	}
	if run.Labels[weft.ResumeKeyLabel] != "" && resolve.LeftWorkUndone(run) {
		keys := keysOf(run)
		return cmp.Or(u.resumers[run.Name], u.byKey[keys[0]], u.byKey[keys[1]])
	}
	return u.resumers[run.Name]
}

// WhyKept says why a run may not be deleted now, or returns "".
func (u Usage) WhyKept(run *v1beta1.CustomRun) string {
	owner := cmp.Or(metav1.GetControllerOfNoCopy(run), &metav1.OwnerReference{})
	switch config := u.configs[owner.UID]; {
	case !run.IsDone():
		return "it has not ended; cancel it first"
	case run.Labels[weft.RunLabel] != "":
		return "it is a part of run " + run.Labels[weft.RunLabel]
	case u.unfinished[owner.UID]:
		return fmt.Sprintf("PipelineRun %s has not ended, and would start it again", owner.Name)
	case owner.Kind != "" && owner.Kind != children.PipelineRun && owner.Kind != v1alpha1.KindRunConfiguration:
		return fmt.Sprintf("it belongs to %s %s, and is deleted with that", owner.Kind, owner.Name)
	case config != nil && trigger.Needs(config, run):
		return fmt.Sprintf("RunConfiguration %s has yet to record it, or to start what follows it", config.Name)
	case u.resumerOf(run) != "":
		return u.resumerOf(run) + " is resuming it"
	case u.shielded[run.UID] != "":
		return fmt.Sprintf("without it, its resumeKey would resume the older run %s", u.shielded[run.UID])
	case status.IsEventPending(run):
		return "its CloudEvent has not been sent yet"
	default:
		return ""
	}
}

package cli

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/apis"
	duckv1 "knative.dev/pkg/apis/duck/v1"
	"knative.dev/pkg/kmeta"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
)

// playPipeline stands in for Tekton. It runs the tasks one by one until one fails, and skips any that has a when.
func (s *stage) playPipeline(run *tektonv1.PipelineRun, path string, start time.Time) (plan.Outcome, time.Time) {
	run.UID, run.Status.PipelineSpec = types.UID("uid-"+run.Name), run.Spec.PipelineSpec
	outcome, now := plan.Succeed(nil), start
	for _, task := range run.Spec.PipelineSpec.Tasks {
		if now.After(s.now) {
			break
		}
		switch {
		case outcome.State != plan.Succeeded:
			run.Status.SkippedTasks = append(run.Status.SkippedTasks, tektonv1.SkippedTask{Name: task.Name, Reason: tektonv1.StoppingSkip})
		case len(task.When) > 0:
			run.Status.SkippedTasks = append(run.Status.SkippedTasks, tektonv1.SkippedTask{Name: task.Name, Reason: tektonv1.WhenExpressionsSkip, WhenExpressions: task.When})
		case task.IsMatrixed():
			for i := range task.Matrix.CountCombinations() {
				outcome, now = s.playTask(run, task, fmt.Sprint("-", i), fmt.Sprintf("%s/%s[#%d]", path, task.Name, i), now)
			}
		default:
			outcome, now = s.playTask(run, task, "", path+"/"+task.Name, now)
		}
	}
	if outcome.State != plan.Succeeded {
		outcome = plan.Fail(plan.ReasonFailed, "a task failed")
	}
	run.Status.Status = s.statusAt(outcome, now)
	s.keep("pipelineruns/"+run.Name, run)
	return plan.Outcome{State: outcome.State, Reason: outcome.Reason, Message: outcome.Message}, now
}

func (s *stage) playTask(parent *tektonv1.PipelineRun, task tektonv1.PipelineTask, suffix, path string, start time.Time) (plan.Outcome, time.Time) {
	meta := metav1.ObjectMeta{
		Name:            kmeta.ChildName(parent.Name, "-"+task.Name) + suffix,
		Labels:          labels.Merge(parent.Labels, map[string]string{pipeline.PipelineRunLabelKey: parent.Name}),
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(parent, tektonv1.SchemeGroupVersion.WithKind(children.PipelineRun))},
	}
	ref := tektonv1.ChildStatusReference{TypeMeta: runtime.TypeMeta{Kind: children.TaskRun}, Name: meta.Name, PipelineTaskName: task.Name}
	if task.TaskSpec.IsCustomTask() {
		ref.Kind = children.CustomRun
	}
	parent.Status.ChildReferences = append(parent.Status.ChildReferences, ref)

	if ref.Kind == children.CustomRun {
		run := &v1beta1.CustomRun{ObjectMeta: meta}
		run.Spec.CustomSpec = &v1beta1.EmbeddedCustomRunSpec{TypeMeta: task.TaskSpec.TypeMeta, Spec: task.TaskSpec.Spec}
		for _, param := range task.Params {
			value := v1beta1.ParamValue{Type: v1beta1.ParamType(param.Value.Type), StringVal: param.Value.StringVal, ArrayVal: param.Value.ArrayVal}
			run.Spec.Params = append(run.Spec.Params, v1beta1.Param{Name: param.Name, Value: value})
		}
		return s.playWithin(path, run, start)
	}
	outcome, end := s.script(path, 0), start.Add(3*time.Second)
	run := &tektonv1.TaskRun{ObjectMeta: meta}
	run.Status.Status, run.Status.PodName = s.statusAt(outcome, end), meta.Name+"-pod"
	run.Status.StartTime, run.Status.CompletionTime = &metav1.Time{Time: start}, &metav1.Time{Time: end}
	for name, value := range outcome.Results {
		run.Status.Results = append(run.Status.Results, tektonv1.TaskRunResult{Name: name, Value: children.ToTekton(value)})
	}
	s.keep("taskruns/"+run.Name, run)
	return outcome, end
}

func (s *stage) statusAt(outcome plan.Outcome, end time.Time) duckv1.Status {
	condition := apis.Condition{Type: apis.ConditionSucceeded, Status: corev1.ConditionFalse, Reason: outcome.Reason, Message: outcome.Message}
	switch {
	case end.After(s.now):
		condition = apis.Condition{Type: apis.ConditionSucceeded, Status: corev1.ConditionUnknown, Reason: "Running"}
	case outcome.State == plan.Succeeded:
		condition.Status = corev1.ConditionTrue
	}
	return duckv1.Status{Conditions: duckv1.Conditions{condition}}
}

func (s *stage) keep(path string, object metav1.Object) {
	if s.tekton == nil {
		s.tekton = map[string]metav1.Object{}
	}
	s.tekton[path] = object
}

// servePod answers for the pod of a TaskRun that playTask kept. It has one step, which logs one line.
func servePod(w http.ResponseWriter, name string) {
	if strings.HasSuffix(name, "/log") {
		fmt.Fprintln(w, "working")
		return
	}
	ended := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}
	answer(w, http.StatusOK, corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		Spec:     corev1.PodSpec{Containers: []corev1.Container{{Name: "step-work"}}},
		Status:   corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: "step-work", State: ended}}},
	})
}

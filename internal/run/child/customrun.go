package child

import (
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/apis"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
	runstatus "weft.dev/weft/internal/run/status"
)

// CustomRuns returns the Kind of CustomRun children. Its informer also serves Weft's own runs, so it trims no fields.
func CustomRuns(tekton versioned.Interface, informer cache.SharedIndexInformer) (Watched, error) {
	kind := &tektonKind[*v1beta1.CustomRun]{
		name:      children.CustomRun,
		client:    func(namespace string) client[*v1beta1.CustomRun] { return tekton.TektonV1beta1().CustomRuns(namespace) },
		informer:  informer,
		observe:   observeCustomRun,
		cancelled: string(v1beta1.CustomRunSpecStatusCancelled),
	}
	return kind.watch(func(*v1beta1.CustomRun) {})
}

var customRunReasons = map[string]string{
	v1beta1.CustomRunReasonCancelled.String(): plan.ReasonCancelled,
	v1beta1.CustomRunReasonTimedOut.String():  plan.ReasonTimedOut,
	// Keep this reason, or each enclosing run would retry a nested run that can only hit the limit again.
	plan.ReasonLimitExceeded: plan.ReasonLimitExceeded,
}

func observeCustomRun(run *v1beta1.CustomRun, status *Status) {
	condition := run.Status.GetCondition(apis.ConditionSucceeded)
	status.Cancelling, status.Unserved = run.IsCancelled(), condition == nil
	status.Outcome = outcomeOf(condition, customRunReasons)
	if !status.Done() {
		status.Pending = pendingWithin(run)
		return
	}
	status.Outcome.Results = map[string]plan.Value{}
	for _, result := range run.Status.Results {
		status.Outcome.Results[result.Name] = CustomResult(result.Value)
	}
}

// CustomResult reads a custom task's result as Tekton does.
func CustomResult(text string) plan.Value {
	if list := expr.Structured(plan.Text(text)); len(list.Items) > 0 && children.IsTextList(list) {
		return list
	}
	return plan.Text(text)
}

// pendingWithin returns what a nested run of Weft's own says that it waits for.
func pendingWithin(run *v1beta1.CustomRun) string {
	if waiting := runstatus.Details(run).Waiting; len(waiting) > 0 {
		return InnerTask{Task: waiting[0].Path}.Describe(waiting[0].Message)
	}
	return ""
}

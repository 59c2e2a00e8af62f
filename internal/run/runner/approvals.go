package runner

import (
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// approvalEvents returns an event for every Approval of the run, and makes the run the owner of each. The engine ignores
// those for which no approval task is waiting.
func (p *pass) approvalEvents() []engine.Event {
	if !p.state.engine.AwaitsApproval() {
		return nil
	}
	var events []engine.Event
	for _, approval := range p.cluster.Approvals.For(p.run) {
		spec := approval.Spec
		events = append(events, engine.Decided{
			Request: spec.Request, Approved: spec.Decision == v1alpha1.DecisionApprove,
			User: spec.Approver.Name, Groups: spec.Approver.Groups, Comment: spec.Comment, Params: approvalValues(spec.Params),
		})
		if metav1.GetControllerOf(approval) == nil {
			if err := p.cluster.Approvals.Adopt(p.ctx, p.run, approval); err != nil {
				logging.FromContext(p.ctx).Infow("The Approval will outlive its run", zap.String("approval", approval.Name), zap.Error(err))
			}
		}
	}
	return events
}

func approvalValues(params []v1alpha1.ApprovalParam) map[string]plan.Value {
	values := map[string]plan.Value{}
	for _, param := range params {
		value := tektonv1.ParamValue{StringVal: param.Value}
		if param.Array != nil {
			value = tektonv1.ParamValue{Type: tektonv1.ParamTypeArray, ArrayVal: *param.Array}
		} else if param.Object != nil {
			value = tektonv1.ParamValue{Type: tektonv1.ParamTypeObject, ObjectVal: *param.Object}
		}
		values[param.Name] = children.FromTekton(value)
	}
	return values
}

package runner

import (
	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// approvalEvents passes on every Approval of the run. The engine picks those that answer an open gate.
func (p *pass) approvalEvents() []engine.Event {
	if !p.state.engine.AwaitsApproval() {
		return nil
	}
	var events []engine.Event
	for _, approval := range p.cluster.Approvals.For(p.run) {
		spec := approval.Spec
		events = append(events, engine.Decided{
			Request: spec.Request, Approved: spec.Decision == v1alpha1.DecisionApprove,
			User: spec.Approver.Name, Groups: spec.Approver.Groups, Comment: spec.Comment,
		})
		if metav1.GetControllerOf(approval) == nil {
			if err := p.cluster.Approvals.Adopt(p.ctx, p.run, approval); err != nil {
				logging.FromContext(p.ctx).Infow("The Approval will outlive its run", zap.String("approval", approval.Name), zap.Error(err))
			}
		}
	}
	return events
}

package graph

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile/children"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

func (e *evaluator) wait() (plan.Gate, error) {
	wait := e.task.Wait
	text, err := e.expander().Text(wait.Duration + wait.Until)
	var gate plan.Gate
	if err == nil {
		gate, err = waitGate(wait, strings.TrimSpace(text))
	}
	if err != nil {
		return gate, fmt.Errorf("wait: %w", err)
	}
	return gate, nil
}

// waitGate parses text as a time if the wait has until, and otherwise as a duration.
func waitGate(wait *v1alpha1.Wait, text string) (plan.Gate, error) {
	if wait.Until != "" {
		until, err := time.Parse(time.RFC3339, text)
		if err != nil {
			return plan.Gate{}, fmt.Errorf("until is %.60q; write a time such as 2030-01-31T09:00:00Z", text)
		}
		return plan.Gate{Until: until}, nil
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 {
		return plan.Gate{}, fmt.Errorf("duration is %.60q; write one such as 90s or 1h30m", text)
	}
	return plan.Gate{For: duration}, nil
}

func (e *evaluator) approval() (plan.Body, error) {
	written := e.task.Approval
	gate, err := expanded(e.expander(), "approval", written)
	if err != nil {
		return nil, err
	}
	// An empty list would let anyone approve.
	named := slices.ContainsFunc(slices.Concat(gate.Users, gate.Groups), func(name string) bool { return name != "" })
	if len(written.Users)+len(written.Groups) > 0 && !named {
		return nil, errors.New("approval: users and groups came to nobody; pass at least one name")
	}
	approval := &plan.Approval{Message: gate.Message, Users: gate.Users, Groups: gate.Groups}
	for i, declared := range gate.Params {
		param := plan.ApprovalParam{Name: declared.Name, Description: declared.Description, Enum: declared.Enum, Kind: children.FromTekton(tektonv1.ParamValue{Type: declared.Type}).Kind}
		// Tekton's decoder would take text that starts with [ for an array, so this starts from the default as it is written.
		if fallback := written.Params[i].Default; fallback != nil {
			value, err := e.valueOrCEL(fallback, "")
			if err == nil {
				value, err = convertParam(declared, value)
			}
			if err != nil {
				return nil, fmt.Errorf("approval.params[%d].default: %w", i, err)
			}
			param.Default = &value
		}
		approval.Params = append(approval.Params, param)
	}
	return plan.Gate{Approval: approval}, nil
}

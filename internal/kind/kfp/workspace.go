package kfp

import (
	"strings"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/executor"
)

const reasonWorkspaceKept = "WorkspaceKept"

// withWorkspaceCleanup adds a node that deletes the workspace's PersistentVolumeClaim when the run succeeds. Otherwise the claim
// is kept, since a resume needs its files.
func (p *pipeline) withWorkspaceCleanup(run executor.Run, root plan.Group) plan.Group {
	if p.config.Workspace == nil || run.Source.Preview != nil {
		return root
	}
	const name = "delete_workspace" // cannot collide: task names have no "_"
	finish := root.Finish
	root.Finally = append(root.Finally, plan.Node{
		Name: name,
		Start: func(tasks plan.Scope, _ plan.Tries) plan.Body {
			if tasks.Stop().Mode != plan.Continue || finish(tasks).State != plan.Succeeded {
				return plan.Skip(reasonWorkspaceKept, "the run did not succeed, so the workspace is kept for a resume")
			}
			return run.DeleteWorkspace()
		},
		// The work has succeeded, so a failed deletion does not fail the run.
		Review: func(last plan.Outcome, _ plan.Tries) plan.Review {
			if last.State == plan.Failed {
				last = plan.Skip(reasonWorkspaceKept, "the workspace stays until the run is deleted: %s", last.Message)
			}
			return plan.Review{Outcome: last}
		},
	})
	root.Finish = func(parts plan.Scope) plan.Outcome {
		outcome := finish(parts)
		if deletion := parts.Named(name); outcome.State == plan.Succeeded && deletion.Reason == reasonWorkspaceKept {
			outcome.Message = strings.TrimPrefix(outcome.Message+"; "+deletion.Message, "; ")
		}
		return outcome
	}
	return root
}

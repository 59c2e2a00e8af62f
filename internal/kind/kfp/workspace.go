package kfp

import (
	"strings"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/executor"
)

const reasonWorkspaceKept = "WorkspaceKept"

// freeingWorkspace has the root DAG delete the workspace once it has succeeded. After any other end, a resume needs the files.
func (p *pipeline) freeingWorkspace(run executor.Run, root plan.Group) plan.Group {
	if p.config.Workspace == nil || run.Source.Preview != nil {
		return root
	}
	const name = "delete_workspace" // no task's name has a "_"
	finish := root.Finish
	root.Finally = append(root.Finally, plan.Node{
		Name: name,
		Start: func(tasks plan.Scope, _ plan.Tries) plan.Body {
			if tasks.Stop().Mode != plan.Continue || finish(tasks).State != plan.Succeeded {
				return plan.Skip(reasonWorkspaceKept, "the run did not succeed, so the workspace is kept for a resume")
			}
			return run.FreeWorkspace()
		},
		// The work is done, so a cluster that refuses the deletion does not fail the run.
		Review: func(last plan.Outcome, _ plan.Tries) plan.Review {
			if last.State == plan.Failed {
				last = plan.Skip(reasonWorkspaceKept, "the workspace stays until the run is deleted: %s", last.Message)
			}
			return plan.Review{Outcome: last}
		},
	})
	root.Finish = func(parts plan.Scope) plan.Outcome {
		outcome := finish(parts)
		if freed := parts.Named(name); outcome.State == plan.Succeeded && freed.Reason == reasonWorkspaceKept {
			outcome.Message = strings.TrimPrefix(outcome.Message+"; "+freed.Message, "; ")
		}
		return outcome
	}
	return root
}

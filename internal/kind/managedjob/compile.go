// Package managedjob compiles a ManagedJob: one TaskRun for each job.
//
// The plan is one flat plan.Group, not one for each of the spec's groups, because a job may depend on a single job of another group.
package managedjob

import (
	"cmp"
	"fmt"

	"k8s.io/utils/ptr"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/jobsmanager"
	"weft.dev/weft/pkg/apis/jobsmanager/v1beta1"
)

// reasonAborted skips a job that waits, directly or not, for one that failed.
const reasonAborted = "Aborted"

const defaultRetries = 1

// Check lists the problems of a ManagedJob's spec, given as JSON.
func Check(spec []byte) compile.Problems {
	_, problems := Read("", spec)
	return problems
}

// Compile implements compile.Compiler.
func Compile(source *compile.Source) func(plan.Tries) plan.Body {
	return func(plan.Tries) plan.Body {
		ref := source.Spec.CustomRef
		switch {
		case len(source.Spec.Workspaces) > 0:
			return plan.Fail(plan.ReasonInvalid, "a ManagedJob takes no workspaces; use its params.volumes")
		case ref == nil:
			embedded := source.Spec.CustomSpec
			return body(source, cmp.Or(embedded.Metadata.Annotations[jobsmanager.NameAnnotation], source.Name), embedded.Spec.Raw)
		case ref.Name == "":
			return compile.Problems{{Field: "customRef.name", Message: "missing; name the ManagedJob to run"}}.Outcome("the run")
		}
		missing := func() plan.Body { return compile.Undecided{Why: fmt.Sprintf("ManagedJob %q is not at hand", ref.Name)} }
		return compile.DefinitionLookup(v1beta1.Kind).ReadOr(ref.Name, missing, func(definition compile.Definition) plan.Body {
			return body(source, ref.Name, definition.Spec.Raw)
		})
	}
}

func body(source *compile.Source, name string, spec []byte) plan.Body {
	workflow, problems := Read(name, spec)
	if len(problems) > 0 {
		return problems.Outcome("the ManagedJob")
	}
	retries := ptr.Deref(workflow.Spec.Retries, defaultRetries)
	group := plan.Group{Finish: finish}
	for _, job := range workflow.jobs {
		node := job.node(func() plan.Body { return workflow.jobBody(source, job) })
		node.About = "runs " + job.image
		node.Review = func(last plan.Outcome, before plan.Tries) plan.Review {
			if last.State == plan.Failed {
				last = children.ExplainStep(stepOf(job, workflow.paramsOf(job)), last)
			}
			return plan.Review{Outcome: last, Again: last.WorthRetrying() && before.Failed < retries}
		}
		group.Nodes = append(group.Nodes, node)
	}
	for _, barrier := range workflow.barriers {
		group.Nodes = append(group.Nodes, barrier.node(func() plan.Body { return plan.Succeed(nil) }))
	}
	return group
}

// node returns a node that calls start if everything that the vertex waits for has succeeded, and is skipped otherwise.
func (v *vertex) node(start func() plan.Body) plan.Node {
	node := plan.Node{Name: v.key}
	for _, other := range v.after {
		node.After = append(node.After, other.key)
	}
	node.Start = func(siblings plan.Scope, _ plan.Tries) plan.Body {
		for _, name := range node.After {
			if state := siblings.Named(name).State; state != "" && state != plan.Succeeded {
				return plan.Skip(reasonAborted, "job %q did not succeed", name)
			}
		}
		return start()
	}
	return node
}

func finish(parts plan.Scope) plan.Outcome {
	for i := range parts.Len() {
		if part := parts.At(i); part.State == plan.Failed {
			reason := plan.ReasonFailed
			if !part.WorthRetrying() {
				reason = part.Reason
			}
			return plan.Fail(reason, "job %q failed: %s", part.Name, cmp.Or(part.Message, part.Reason))
		}
	}
	return plan.Succeed(nil)
}

package graph

import (
	"fmt"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/embedding"
	"weft.dev/weft/internal/core/plan"
)

// setsTarget reports whether the task itself, rather than an enclosing one, chooses another cluster.
func (t *task) setsTarget() bool { return t.Cluster != nil || t.loopsOverClusters() }

func (t *task) loopsOverClusters() bool { return t.ForEach != nil && t.ForEach.Placement != "" }

func (i inherited) isRemote() bool { return i.target != plan.Target{} }

// resolveTarget returns where the attempt runs: the task's cluster field, or else its item in a loop over a Placement, or else
// the target of the enclosing graph.
func (e *evaluator) resolveTarget() (target plan.Target, err error) {
	switch cluster := e.task.Cluster; {
	case cluster != nil && cluster.Name != "":
		target.Cluster, err = e.targetName("cluster.name", cluster.Name)
	case cluster != nil:
		target.Placement, err = e.targetName("cluster.placement", cluster.Placement)
	case e.task.loopsOverClusters():
		target.Cluster = e.iteration.item.Text
	default:
		target = e.target
	}
	return target, err
}

// targetName expands and validates the name of a cluster or a Placement. An empty name is an error, since it would run the task
// on the hub.
func (e *evaluator) targetName(field, written string) (string, error) {
	name, err := e.expander().Text(written)
	// A result that echo wrote ends in a newline.
	name = strings.TrimSpace(name)
	if err == nil && !e.isUnknown(plan.Text(name)) {
		err = embedding.CheckName(name)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", field, err)
	}
	return name, nil
}

// expandPlacement loops over the clusters that a Placement had selected when the run first looked it up.
func (l *loop) expandPlacement() (plan.Body, error) {
	name, err := l.targetName("forEach.placement", l.task.ForEach.Placement)
	if err != nil {
		return nil, err
	}
	if l.previewing() {
		l.items = itemsOf([]plan.Value{plan.Text(standIn)})
		return compile.Undecided{Why: "the items are the clusters of Placement " + strings.ReplaceAll(name, standIn, "?"), Each: new(l.node(0))}, nil
	}
	return compile.PlacementLookup.Read(name, func(names []string) plan.Body {
		clusters := make([]plan.Value, len(names))
		for i, cluster := range names {
			clusters[i] = plan.Text(cluster)
		}
		return l.bodyOrOutcome(l.expand("forEach.placement", func() (items, error) { return itemsOf(clusters), nil }))
	}), nil
}

// remotePipelineRun returns a PipelineRun for another cluster, with its Pipeline and that Pipeline's Tasks embedded.
func (e *evaluator) remotePipelineRun(in inputs, ref *tektonv1.PipelineRef) plan.Body {
	name := ""
	if ref != nil {
		name = ref.Name
	}
	return e.remoteLibrary.Pipeline(name, e.task.PipelineSpec, func(spec *tektonv1.PipelineSpec, own children.Metadata) plan.Body {
		return e.pipelineRunOf(in, own, nil, spec)
	})
}

// remoteChild makes the child run on another cluster. The hub enforces the task's timeout too, since that cluster may go
// offline.
func (e *evaluator) remoteChild(child plan.Child, target plan.Target) plan.Child {
	child.Timeout = embedding.HubTimeout(compile.Duration(e.task.Timeout))
	return children.Send(child, target)
}

// goesWhole reports whether the task is a custom task that another cluster's Weft would run.
func (t *task) goesWhole() bool {
	if t.TaskRef != nil {
		return embedding.CanSendWhole(t.TaskRef.APIVersion, string(t.TaskRef.Kind)) && t.TaskRef.Name != ""
	}
	return t.TaskSpec != nil && embedding.CanSendWhole(t.TaskSpec.APIVersion, t.TaskSpec.Kind)
}

// bundle returns the definitions that came with the run, if a hub sent it.
func (c *compiler) bundle() string { return c.source.Annotations[embedding.BundleAnnotation] }

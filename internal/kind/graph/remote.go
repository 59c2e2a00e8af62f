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

// setsTarget reports whether the task itself says that it runs on another cluster.
func (t *task) setsTarget() bool { return t.Cluster != nil || t.loopsOverClusters() }

func (t *task) loopsOverClusters() bool { return t.ForEach != nil && t.ForEach.Placement != "" }

func (i inherited) isRemote() bool { return i.target != plan.Target{} }

// resolveTarget gives where the attempt runs: the task's cluster, or else its item, or else its graph's.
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

// targetName never comes to nothing, which would run the task on the hub.
func (e *evaluator) targetName(field, written string) (string, error) {
	name, err := e.expander().Text(written)
	// A result that echo wrote ends in a newline.
	if name = strings.TrimSpace(name); err == nil && (!e.previewing() || !containsStandIn(plan.Text(name))) {
		err = embedding.CheckName(name)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", field, err)
	}
	return name, nil
}

// expandPlacement loops over the clusters that a Placement had decided on when the run first asked.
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

// remotePipelineRun embeds the task's Pipeline, and the Tasks that it names.
func (e *evaluator) remotePipelineRun(in inputs, ref *tektonv1.PipelineRef) plan.Body {
	name := ""
	if ref != nil {
		name = ref.Name
	}
	return e.remoteLibrary.Pipeline(name, e.task.PipelineSpec, func(spec *tektonv1.PipelineSpec, own children.Metadata) plan.Body {
		return e.pipelineRunOf(in, own, nil, spec)
	})
}

// remoteChild has the hub keep the task's timeout too, since a cluster that is offline keeps none.
func (e *evaluator) remoteChild(child plan.Child, target plan.Target) plan.Child {
	child.Timeout = embedding.Outlast(compile.Duration(e.task.Timeout))
	return children.Send(child, target)
}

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

// placed reports whether the task itself says that it runs on another cluster.
func (t *task) placed() bool { return t.Cluster != nil || t.visitsClusters() }

func (t *task) visitsClusters() bool { return t.ForEach != nil && t.ForEach.Placement != "" }

func (i inherited) remote() bool { return i.place != plan.Target{} }

// ownPlace gives where the attempt runs: the task's cluster, or else its item, or else its graph's.
func (v *values) ownPlace() (place plan.Target, err error) {
	switch cluster := v.task.Cluster; {
	case cluster != nil && cluster.Name != "":
		place.Cluster, err = v.placeName("cluster.name", cluster.Name)
	case cluster != nil:
		place.Placement, err = v.placeName("cluster.placement", cluster.Placement)
	case v.task.visitsClusters():
		place.Cluster = v.iteration.item.Text
	default:
		place = v.place
	}
	return place, err
}

// placeName never comes to nothing, which would run the task on the hub.
func (v *values) placeName(field, written string) (string, error) {
	name, err := v.expander().Text(written)
	// A result that echo wrote ends in a newline.
	if name = strings.TrimSpace(name); err == nil && (!v.previewing() || !holdsStandIn(plan.Text(name))) {
		err = embedding.CheckName(name)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", field, err)
	}
	return name, nil
}

// overPlacement loops over the clusters that a Placement had decided on when the run first asked.
func (l *loop) overPlacement() (plan.Body, error) {
	name, err := l.placeName("forEach.placement", l.task.ForEach.Placement)
	if err != nil {
		return nil, err
	}
	if l.previewing() {
		l.items = listed([]plan.Value{plan.Text(standIn)})
		return compile.Undecided{Why: "the items are the clusters of Placement " + strings.ReplaceAll(name, standIn, "?"), Each: new(l.node(0))}, nil
	}
	return compile.PlacementLookup.Read(name, func(names []string) plan.Body {
		clusters := make([]plan.Value, len(names))
		for i, cluster := range names {
			clusters[i] = plan.Text(cluster)
		}
		return l.orOutcome(l.over("forEach.placement", func() (items, error) { return listed(clusters), nil }))
	}), nil
}

// remotePipelineRun embeds the task's Pipeline, and the Tasks that it names.
func (v *values) remotePipelineRun(in inputs, ref *tektonv1.PipelineRef) plan.Body {
	name := ""
	if ref != nil {
		name = ref.Name
	}
	return v.portable.Pipeline(name, v.task.PipelineSpec, func(spec *tektonv1.PipelineSpec, own children.Metadata) plan.Body {
		return v.pipelineRunOf(in, own, nil, spec)
	})
}

// send has the hub keep the task's timeout too, since a cluster that is offline keeps none.
func (v *values) send(child plan.Child, place plan.Target) plan.Child {
	child.Timeout = embedding.Outlast(compile.Duration(v.task.Timeout))
	return children.Send(child, place)
}

package runtree

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
)

// Params returns those that a run was passed, or an iteration's item. A task's are in no journal.
func (n *Node) Params() map[string]plan.Value {
	switch {
	case n.Parent == nil || n.Body() != n && !n.TasksLoaded:
		return children.ValuesOf(children.Params(n.Body().Run.Spec.Params))
	case n.Name != "" || n.IsTask:
		return nil
	case n.Item.Kind == plan.Map:
		return n.Item.Fields
	default:
		return map[string]plan.Value{"item": n.Item}
	}
}

// KFPArtifact is an output of a KFP task.
type KFPArtifact struct {
	protocol.Artifact
	Node   *Node
	Output string
}

// KFPArtifacts returns those of the tasks at and beneath a node. It does not go into a loop, whose iterations are compared instead.
func (n *Node) KFPArtifacts() (found []KFPArtifact) {
	if n.Body().IsLoop {
		return nil
	}
	for _, part := range n.Subnodes {
		found = append(found, part.KFPArtifacts()...)
	}
	// A group's results only repeat those of its tasks.
	for _, output := range slices.Sorted(maps.Keys(n.Outcome.Results)) {
		if channel := n.Outcome.Results[output]; !n.IsGroup() && IsChannel(channel) {
			artifacts, _ := protocol.ArtifactsOf(channel) // a Graph's result may only look like one
			for _, artifact := range artifacts {
				found = append(found, KFPArtifact{artifact, n, output})
			}
		}
	}
	return found
}

// IsChannel reports whether a result is a list of KFP's artifacts.
func IsChannel(result plan.Value) bool {
	return len(result.Items) > 0 && result.Items[0].Fields["type"].Fields["schemaTitle"].Text != ""
}

// Metrics returns the numbers in the artifacts of the type Metrics.
func (n *Node) Metrics() map[string]plan.Value { return MetricsOf([]*Node{n})[0] }

// MetricsOf returns those of each node. A name that several tasks write, in any of the nodes, comes after its task and output.
func MetricsOf(nodes []*Node) []map[string]plan.Value {
	type metric struct {
		node         int
		writer, name string
		value        plan.Value
	}
	var all []metric
	firstWriter, shared := map[string]string{}, map[string]bool{}
	for i, n := range nodes {
		for _, artifact := range n.KFPArtifacts() {
			writer := strings.TrimPrefix(artifact.Node.FullPath[len(n.FullPath):]+"/"+artifact.Output, "/")
			for name, value := range artifact.Metadata {
				if artifact.Type.SchemaTitle == "system.Metrics" && value.Kind == plan.Literal {
					all, firstWriter[name] = append(all, metric{i, writer, name, value}), cmp.Or(firstWriter[name], writer)
					shared[name] = shared[name] || firstWriter[name] != writer
				}
			}
		}
	}
	metrics := make([]map[string]plan.Value, len(nodes))
	for _, m := range all {
		if shared[m.name] {
			m.name = m.writer + "/" + m.name
		}
		if metrics[m.node] == nil {
			metrics[m.node] = map[string]plan.Value{}
		}
		metrics[m.node][m.name] = m.value
	}
	return metrics
}

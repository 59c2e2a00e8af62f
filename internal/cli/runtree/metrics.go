package runtree

import (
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
		params := map[string]plan.Value{}
		for _, param := range children.Params(n.Body().Run.Spec.Params) {
			params[param.Name] = children.FromTekton(param.Value)
		}
		return params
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

// Metrics returns the numbers in the artifacts of the type Metrics. One that several tasks have is named with its task.
func (n *Node) Metrics() map[string]plan.Value {
	artifacts := slices.DeleteFunc(n.KFPArtifacts(), func(a KFPArtifact) bool {
		return a.Type.SchemaTitle != "system.Metrics" || protocol.IsSpilled(plan.MapOf(a.Metadata))
	})
	writers, metrics := map[string]int{}, map[string]plan.Value{}
	for _, artifact := range artifacts {
		for name := range artifact.Metadata {
			writers[name]++
		}
	}
	for _, artifact := range artifacts {
		for name, value := range artifact.Metadata {
			switch {
			case value.Kind != plan.Literal:
			case writers[name] > 1:
				metrics[strings.TrimPrefix(artifact.Node.FullPath[len(n.FullPath):]+"/"+artifact.Output+"/"+name, "/")] = value
			default:
				metrics[name] = value
			}
		}
	}
	return metrics
}

package runtree

import (
	"slices"
	"strings"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/core/plan"
)

// InStorage is shown in place of a large KFP value that only containers read, and that is therefore in no journal.
const InStorage = "(a large value, which tkn weft artifacts get downloads)"

// HasPartInStorage reports whether a result is not whole.
func HasPartInStorage(result plan.Value) bool { return strings.Contains(result.JSON(), InStorage) }

// Results are the node's own or, for a loop, lists of those of the iterations that succeeded.
// An iteration that did not write one keeps its place with a null, so that the lists pair up.
func (n *Node) Results() map[string]plan.Value {
	if !n.IsLoop || n.Parent == nil {
		return withoutMarkers(n.Outcome.Results)
	}
	succeeded := Filter(n.Subnodes, func(part *Node) bool { return part.Outcome.State == plan.Succeeded })
	lists := map[string]plan.Value{}
	for i, part := range succeeded {
		for name, value := range part.Outcome.Results {
			if _, begun := lists[name]; !begun {
				lists[name] = plan.ListOf(slices.Repeat([]plan.Value{kfpvalue.Null()}, len(succeeded)))
			}
			lists[name].Items[i] = value
		}
	}
	return withoutMarkers(lists)
}

func withoutMarkers(fields map[string]plan.Value) map[string]plan.Value {
	if !protocol.ContainsSpilled(plan.MapOf(fields)) {
		return fields
	}
	shown := map[string]plan.Value{}
	for name, value := range fields {
		shown[name] = withoutMarker(value)
	}
	return shown
}

func withoutMarker(value plan.Value) plan.Value {
	if protocol.IsSpilled(value) {
		return plan.Text(InStorage)
	}
	value.Fields, value.Items = withoutMarkers(value.Fields), slices.Clone(value.Items)
	for i, item := range value.Items {
		value.Items[i] = withoutMarker(item)
	}
	return value
}

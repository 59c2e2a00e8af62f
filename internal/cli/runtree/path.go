package runtree

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"weft.dev/weft/internal/cli/output"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

// JoinPath joins two paths. An iteration, such as [orders], follows its loop with no slash.
func JoinPath(outer, inner string) string {
	if outer == "" || inner == "" || inner[0] == '[' {
		return outer + inner
	}
	return outer + "/" + inner
}

var pathStep = regexp.MustCompile(`\[[^\]]*\]?|[^/\[]+`)

// Find returns the node at a path beneath n, or says what is there instead.
func (n *Node) Find(path string) (*Node, error) {
	nearest, missing := n.Descend(path)
	if missing != "" {
		return nil, fmt.Errorf("there is no node %q: %s", path, nearest.describeMissing(missing))
	}
	return nearest, nil
}

// mayAppear reports whether a node that Find does not return could still appear.
func (n *Node) mayAppear(path string) bool {
	nearest, missing := n.Descend(path)
	return !nearest.Ended() && (len(nearest.Subnodes) == 0 || nearest.Body().Unexpanded > 0 && !strings.HasPrefix(missing, "[#"))
}

// Descend follows a path as far as it exists, and returns the last node and the first missing step.
func (n *Node) Descend(path string) (nearest *Node, missing string) {
	for _, step := range pathStep.FindAllString(path, -1) {
		at := slices.IndexFunc(n.Subnodes, func(part *Node) bool {
			return part.Label() == step || part.Name == "" && step == "[#"+strconv.Itoa(part.Index)+"]"
		})
		if at >= 0 {
			n = n.Subnodes[at]
		} else if iteration := n.Body().unstartedIteration(step); iteration != nil {
			n = iteration
		} else {
			return n, step
		}
	}
	return n, ""
}

// unstartedIteration returns a placeholder for a step such as [#212], if the loop has that iteration but has not started it.
func (n *Node) unstartedIteration(step string) *Node {
	index, err := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(step, "[#"), "]"))
	if err != nil || step != fmt.Sprintf("[#%d]", index) || index < len(n.Subnodes) || index >= len(n.Subnodes)+n.Unexpanded {
		return nil
	}
	view := &engine.View{Index: index, Path: n.Path + step, ID: n.ID + step}
	if n.Ended() {
		view.Outcome = plan.Outcome{State: plan.Skipped, Reason: plan.ReasonStopping, Message: "not started: " + cmp.Or(n.Outcome.Message, "the loop ended first")}
	} else {
		view.Waiting = fmt.Sprintf("its turn: iterations begin in order, and the next is [#%d]", len(n.Subnodes))
	}
	return &Node{View: view, Run: n.Run, FullPath: n.FullPath + step, Parent: n}
}

func (n *Node) describeMissing(step string) string {
	var labels []string
	for _, part := range n.Subnodes {
		labels = append(labels, part.Label())
	}
	size := len(n.Subnodes) + n.Body().Unexpanded
	switch closest := strict.Closest(step, labels); {
	case size > 0 && n.Body().IsLoop && strings.HasPrefix(step, "[#"):
		return fmt.Sprintf("the iterations of %s end at [#%d]", n.Title(), size-1)
	case n.Body().Unexpanded > 0:
		return fmt.Sprintf("%d of the iterations of %s have not begun, and only an index names those, from [#%d]", n.Body().Unexpanded, n.Title(), len(n.Subnodes))
	case closest != "":
		return fmt.Sprintf("did you mean %q?", JoinPath(n.FullPath, closest))
	case n.Unreadable != "":
		return n.Unreadable
	case len(n.Subnodes) > 0:
		return fmt.Sprintf("%s has %s", n.Title(), output.JoinFirst(n.Subnodes, (*Node).Label))
	case n.State() == StateWaiting:
		return fmt.Sprintf("%s waits for %s", n.Title(), WaitsFor(n))
	default:
		return n.Title() + " has no parts"
	}
}

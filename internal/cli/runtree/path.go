package cli

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

func joinPath(outer, inner string) string {
	if outer == "" || inner == "" || inner[0] == '[' {
		return outer + inner
	}
	return outer + "/" + inner
}

var pathStep = regexp.MustCompile(`\[[^\]]*\]?|[^/\[]+`)

// find gives the node at a path beneath n, or says what is there instead.
func (n *node) find(path string) (*node, error) {
	nearest, missing := n.descend(path)
	if missing != "" {
		return nil, fmt.Errorf("there is no node %q: %s", path, nearest.instead(missing))
	}
	return nearest, nil
}

// mayGain reports whether a node that find does not give could still appear.
func (n *node) mayGain(path string) bool {
	nearest, missing := n.descend(path)
	return !nearest.ended() && (len(nearest.parts) == 0 || nearest.body().Unexpanded > 0 && !strings.HasPrefix(missing, "[#"))
}

// descend goes as far as it can along a path, and gives the step that it could not take.
func (n *node) descend(path string) (nearest *node, missing string) {
	for _, step := range pathStep.FindAllString(path, -1) {
		at := slices.IndexFunc(n.parts, func(part *node) bool {
			return part.label() == step || part.Name == "" && step == "[#"+strconv.Itoa(part.Index)+"]"
		})
		if at >= 0 {
			n = n.parts[at]
		} else if iteration := n.body().unbegun(step); iteration != nil {
			n = iteration
		} else {
			return n, step
		}
	}
	return n, ""
}

// unbegun gives the iteration at a step such as [#212], if the loop has it and the journal does not.
func (n *node) unbegun(step string) *node {
	index, err := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(step, "[#"), "]"))
	if err != nil || step != fmt.Sprintf("[#%d]", index) || index < len(n.parts) || index >= len(n.parts)+n.Unexpanded {
		return nil
	}
	view := &engine.View{Index: index, Path: n.Path + step, ID: n.ID + step}
	if n.ended() {
		view.Outcome = plan.Outcome{State: plan.Skipped, Reason: plan.ReasonStopping, Message: "not started: " + cmp.Or(n.Outcome.Message, "the loop ended first")}
	} else {
		view.Waiting = fmt.Sprintf("its turn: iterations begin in order, and the next is [#%d]", len(n.parts))
	}
	return &node{View: view, run: n.run, path: n.path + step, parent: n}
}

func (n *node) instead(step string) string {
	var labels []string
	for _, part := range n.parts {
		labels = append(labels, part.label())
	}
	size := len(n.parts) + n.body().Unexpanded
	switch closest := strict.Closest(step, labels); {
	case size > 0 && n.body().IsLoop && strings.HasPrefix(step, "[#"):
		return fmt.Sprintf("the iterations of %s end at [#%d]", n.title(), size-1)
	case n.body().Unexpanded > 0:
		return fmt.Sprintf("%d of the iterations of %s have not begun, and only an index names those, from [#%d]", n.body().Unexpanded, n.title(), len(n.parts))
	case closest != "":
		return fmt.Sprintf("did you mean %q?", joinPath(n.path, closest))
	case n.unread != "":
		return n.unread
	case len(n.parts) > 0:
		return fmt.Sprintf("%s has %s", n.title(), some(n.parts, (*node).label))
	case n.state() == stateWaiting:
		return fmt.Sprintf("%s waits for %s", n.title(), waitsFor(n))
	default:
		return n.title() + " has no parts"
	}
}

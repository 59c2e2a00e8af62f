package engine

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"

	"weft.dev/weft/internal/core/plan"
)

// Loop is the innermost loop around a node, in one run.
type Loop struct {
	outer *Loop
	// prefix is the loop's key with the opening bracket.
	prefix    string
	selectors map[string]bool
}

var selectorPattern = regexp.MustCompile(`\[[^\]]*\]`)

// Selectors gives the parts of a key or a path that name iterations.
func Selectors(key string) []string { return selectorPattern.FindAllString(key, -1) }

// TaskOf gives what a key or a path has in common with those of the same task's other iterations.
func TaskOf(key string) string {
	if !strings.Contains(key, "[") {
		return key
	}
	return selectorPattern.ReplaceAllString(key, "")
}

// Has reports whether the key of one of the task's iterations is of an item that this run has too. l may be nil.
func (l *Loop) Has(key string) bool {
	for ; l != nil; l = l.outer {
		if delay, inside := strings.CutPrefix(key, l.prefix); inside {
			selector, _, _ := strings.Cut(delay, "]")
			return l.selectors[selector]
		}
	}
	return false
}

// enclosingLoop lists a loop's items once, when the first task in it writes to a claim.
func enclosingLoop(n *node) *Loop {
	for n != nil && !n.iteration {
		n = n.parent
	}
	if n == nil {
		return nil
	}
	g := n.parent.group
	if g.loop == nil {
		g.loop = &Loop{outer: enclosingLoop(n.parent), prefix: n.parent.key() + "[", selectors: map[string]bool{}}
		for i := range g.Count {
			g.loop.selectors[selectorOf(new(g.Item(i)))] = true
		}
	}
	return g.loop
}

// selectorOf gives an iteration's key, or a hash where that would not read back.
func selectorOf(iteration *plan.Node) string {
	if isPlainKey(iteration.Key) {
		return iteration.Key
	}
	key := iteration.Key
	if key == "" {
		key = iteration.Item.String()
	}
	sum := sha256.Sum256([]byte(key))
	return "#" + hex.EncodeToString(sum[:12])
}

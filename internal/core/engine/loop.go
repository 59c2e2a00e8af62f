package engine

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"

	"weft.dev/weft/internal/core/plan"
)

// Loop lists the items of the innermost loop around a node, in one run. Write.WhyInvalidates uses it to tell an iteration
// that this run has too from one whose item is gone.
type Loop struct {
	outer *Loop
	// prefix is the loop's key with the opening bracket.
	prefix    string
	selectors map[string]bool
}

var selectorPattern = regexp.MustCompile(`\[[^\]]*\]`)

// Selectors returns the parts of a key or a path that name iterations.
func Selectors(key string) []string { return selectorPattern.FindAllString(key, -1) }

// TaskOf returns a key or a path without its selectors: load/step for load[orders]/step.
func TaskOf(key string) string {
	if !strings.Contains(key, "[") {
		return key
	}
	return selectorPattern.ReplaceAllString(key, "")
}

// Has reports whether a key names an iteration whose item is in this loop or in one around it. l may be nil.
func (l *Loop) Has(key string) bool {
	for ; l != nil; l = l.outer {
		if rest, inside := strings.CutPrefix(key, l.prefix); inside {
			selector, _, _ := strings.Cut(rest, "]")
			return l.selectors[selector]
		}
	}
	return false
}

// enclosingLoop returns the innermost loop around a node, or nil. It lists a loop's items only once.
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

// selectorOf returns an iteration's key, or a hash if the key cannot be written in a path.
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

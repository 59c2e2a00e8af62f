package engine

import (
	"strconv"
	"strings"
	"unicode"

	"weft.dev/weft/internal/core/plain"
)

// path names a node for people, as in load[orders]/step. An iteration whose key cannot be written in a path has its
// index, as in load[#2].
func (n *node) path() string {
	return n.formatPath(func(iteration *node) string { return "#" + strconv.Itoa(iteration.index) })
}

// key names the same node in another attempt or run. It is the path, but with a hash of the item where the path has an index.
func (n *node) key() string {
	return n.formatPath(func(iteration *node) string { return selectorOf(&iteration.Node) })
}

func (n *node) formatPath(fallbackKey func(iteration *node) string) string {
	if n.depth == 1 && !n.iteration {
		return n.Name
	}
	return string(n.appendPath(make([]byte, 0, 128), fallbackKey))
}

func (n *node) appendPath(path []byte, fallbackKey func(iteration *node) string) []byte {
	if n.parent == nil {
		return path
	}
	path = n.parent.appendPath(path, fallbackKey)
	switch {
	case n.iteration && isPlainKey(n.Key):
		return append(append(append(path, '['), n.Key...), ']')
	case n.iteration:
		return append(append(append(path, '['), fallbackKey(n)...), ']')
	case n.depth > 1:
		path = append(path, '/')
	}
	return append(path, n.Name...)
}

// isPlainKey reports whether an iteration's key can be written between brackets and parsed again.
func isPlainKey(key string) bool {
	const maxKey = 100
	reserved := func(c rune) bool { return c == '[' || c == ']' || !unicode.IsPrint(c) }
	return key != "" && len(key) <= maxKey && key[0] != '#' && !strings.ContainsFunc(key, reserved)
}

// withPath puts the node's path before a message about it.
func (n *node) withPath(message string) string {
	const maxPath = 200
	path := n.path()
	if path == "" {
		return message
	}
	return "task " + strconv.Quote(plain.ClipStart(path, maxPath)) + ": " + message
}

// IsDescendant reports whether a path is that of a node inside a group, at any depth.
func IsDescendant(path, group string) bool {
	rest, found := strings.CutPrefix(path, group)
	return group == "" || found && (strings.HasPrefix(rest, "/") || strings.HasPrefix(rest, "["))
}

// find returns the node at a path, or nil.
func (r *Run) find(path string) *node {
	return r.descend(path, func(group *node, step string) *node { return r.partAt(group, step, false) })
}

// findOrExpand is find for a stored record. It expands a loop if the record is the first to mention the next iteration.
func (r *Run) findOrExpand(id string) *node {
	return r.descend(id, func(group *node, step string) *node { return r.partAt(group, step, true) })
}

// descend follows a path, whose steps are each a name or a selector in brackets.
func (r *Run) descend(path string, next func(group *node, step string) *node) *node {
	n := r.root
	for path != "" && n != nil {
		step, rest := cutStep(path)
		if step == "" {
			return nil
		}
		n, path = next(n, step), rest
	}
	return n
}

// cutStep splits a path after its first step. The step is empty if the path is malformed.
func cutStep(path string) (step, rest string) {
	if path[0] == '[' {
		end := strings.IndexByte(path, ']') + 1
		return path[:end], path[end:]
	}
	path = strings.TrimPrefix(path, "/")
	if end := strings.IndexAny(path, "/["); end >= 0 {
		return path[:end], path[end:]
	}
	return path, ""
}

func (r *Run) partAt(n *node, step string, expand bool) *node {
	switch {
	case n.group == nil, step == "[]":
		return nil
	case step[0] == '[':
		return r.iteration(n, step[1:len(step)-1], expand)
	default:
		return n.group.byName[step]
	}
}

func (r *Run) iteration(loop *node, selector string, expand bool) *node {
	g := loop.group
	if g.Item == nil {
		return nil
	}
	if digits, byIndex := strings.CutPrefix(selector, "#"); byIndex {
		switch index, err := strconv.Atoi(digits); {
		case err != nil || index < 0:
		case index < len(g.parts):
			return g.parts[index]
		case expand && index == len(g.parts) && index < g.Count:
			return r.expand(loop)
		}
		return nil
	}
	for _, part := range g.parts {
		if part.Key == selector {
			return part
		}
	}
	return nil
}

package engine

import (
	"strconv"
	"strings"
	"unicode"
)

// path names a node for people, as in load[orders]/step. An iteration whose key would not read back has its index.
func (n *node) path() string {
	return n.formatPath(func(iteration *node) string { return "#" + strconv.Itoa(iteration.index) })
}

// key names the same node in another attempt or run. It is the path, with a hash where that has an index.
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
	switch path = n.parent.appendPath(path, fallbackKey); {
	case n.iteration && isPlainKey(n.Key):
		return append(append(append(path, '['), n.Key...), ']')
	case n.iteration:
		return append(append(append(path, '['), fallbackKey(n)...), ']')
	case n.depth > 1:
		path = append(path, '/')
	}
	return append(path, n.Name...)
}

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
	if len(path) > maxPath {
		path = "…" + strings.ToValidUTF8(path[len(path)-maxPath:], "")
	}
	return "task " + strconv.Quote(path) + ": " + message
}

// IsBeneath reports whether a path is that of a node inside a group, at any depth.
func IsBeneath(path, group string) bool {
	delay, found := strings.CutPrefix(path, group)
	return group == "" || found && (strings.HasPrefix(delay, "/") || strings.HasPrefix(delay, "["))
}

// find gives the node at a path, or nil.
func (r *Run) find(path string) *node {
	return r.descend(path, func(group *node, step string) *node { return r.partAt(group, step, false) })
}

// findOrExpand is find for a stored record, which may be the first to mention an iteration.
func (r *Run) findOrExpand(id string) *node {
	return r.descend(id, func(group *node, step string) *node { return r.partAt(group, step, true) })
}

// descend follows a path, whose steps are each a name or a selector in brackets.
func (r *Run) descend(path string, next func(group *node, step string) *node) *node {
	n := r.root
	for path != "" && n != nil {
		var end int
		if path[0] == '[' {
			end = strings.IndexByte(path, ']') + 1
		} else if path = strings.TrimPrefix(path, "/"); strings.ContainsAny(path, "/[") {
			end = strings.IndexAny(path, "/[")
		} else {
			end = len(path)
		}
		if end == 0 {
			return nil
		}
		n, path = next(n, path[:end]), path[end:]
	}
	return n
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

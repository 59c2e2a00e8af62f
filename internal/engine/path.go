package engine

import (
	"strconv"
	"strings"
	"unicode"
)

// path names a node for people, as in load[orders]/step.
func (n *node) path() string {
	if n.depth == 1 && !n.isIteration() {
		return n.Name
	}
	return string(n.appendPath(make([]byte, 0, 128)))
}

func (n *node) appendPath(path []byte) []byte {
	if n.parent == nil {
		return path
	}
	switch path = n.parent.appendPath(path); {
	case n.isIteration():
		return append(append(append(path, '['), n.selector()...), ']')
	case n.depth > 1:
		path = append(path, '/')
	}
	return append(path, n.Name...)
}

// selector is an iteration's key, or its index where the key would not read back.
func (n *node) selector() string {
	const maxKey = 100
	awkward := func(c rune) bool { return c == '[' || c == ']' || !unicode.IsPrint(c) }
	if n.Key == "" || len(n.Key) > maxKey || n.Key[0] == '#' || strings.ContainsFunc(n.Key, awkward) {
		return "#" + strconv.Itoa(n.index)
	}
	return n.Key
}

// describe puts the node's path before a message about it.
func (n *node) describe(message string) string {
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
	rest, found := strings.CutPrefix(path, group)
	return group == "" || found && (strings.HasPrefix(rest, "/") || strings.HasPrefix(rest, "["))
}

// find gives the node at a path, or nil.
func (r *Run) find(path string) *node { return r.descend(path, false) }

// replayed is find for a stored record, which may be the first to mention an iteration.
func (r *Run) replayed(id string) *node { return r.descend(id, true) }

func (r *Run) descend(path string, expand bool) *node {
	n := r.root
	for path != "" && n != nil {
		if n.group == nil {
			return nil
		}
		if rest, bracket := strings.CutPrefix(path, "["); bracket {
			selector, after, closed := strings.Cut(rest, "]")
			if !closed || selector == "" {
				return nil
			}
			n, path = r.iteration(n, selector, expand), after
			continue
		}
		path = strings.TrimPrefix(path, "/")
		end := strings.IndexAny(path, "/[")
		if end < 0 {
			end = len(path)
		}
		n, path = n.group.byName[path[:end]], path[end:]
	}
	return n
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

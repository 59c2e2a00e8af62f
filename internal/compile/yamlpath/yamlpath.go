package offline

import (
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// lineOf gives the line of a field such as spec.tasks[1].name or, if it is absent, of what would hold it.
func lineOf(node *yaml.Node, field string) int {
	_, line := descend(node, field)
	return line
}

// descend follows as much of a field's path as exists.
func descend(node *yaml.Node, field string) (*yaml.Node, int) {
	if node == nil {
		return nil, 1
	}
	// Tekton lists the fields that conflict.
	field, _, _ = strings.Cut(field, ", ")
	line := node.Line
	for field != "" {
		label, value, rest := step(node, strings.TrimPrefix(field, "."))
		if value == nil {
			break
		}
		node, line, field = value, label.Line, rest
	}
	return node, line
}

// step takes the first key or index off a field. The label is where it is written.
func step(node *yaml.Node, field string) (label, value *yaml.Node, rest string) {
	if node.Alias != nil {
		node = node.Alias
	}
	if inside, indexed := strings.CutPrefix(field, "["); indexed {
		selector, rest, _ := strings.Cut(inside, "]")
		if node.Kind != yaml.SequenceNode {
			label, value, _ = entry(node, selector)
			return label, value, rest
		}
		value = element(node, selector)
		return value, value, rest
	}
	return entry(node, field)
}

// element finds a list's entry by its index or, as some of Tekton's messages do, by its name.
func element(list *yaml.Node, selector string) *yaml.Node {
	for i, item := range list.Content {
		if _, name, _ := entry(item, "name"); strconv.Itoa(i) == selector || name != nil && name.Value == selector {
			return item
		}
	}
	return nil
}

// entry finds the longest key that a field starts with, since a key may hold dots itself.
func entry(mapping *yaml.Node, field string) (key, value *yaml.Node, rest string) {
	if mapping.Kind != yaml.MappingNode {
		return nil, nil, ""
	}
	var merged []*yaml.Node
	for i := 0; i < len(mapping.Content); i += 2 {
		k, v := mapping.Content[i], mapping.Content[i+1]
		after, starts := strings.CutPrefix(field, k.Value)
		switch {
		case k.Tag == "!!merge":
			merged = append([]*yaml.Node{v}, v.Content...)
		case starts && (after == "" || after[0] == '.' || after[0] == '[') && (key == nil || len(after) < len(rest)):
			key, value, rest = k, v, after
		}
	}
	for _, source := range merged {
		if key == nil && source.Alias != nil {
			key, value, rest = entry(source.Alias, field)
		}
	}
	return key, value, rest
}

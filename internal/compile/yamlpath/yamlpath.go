// Package yamlpath finds a field, named by a path such as spec.tasks[1].name, among the nodes of a YAML document.
package yamlpath

import (
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Line returns the line of a field. If the field is absent, it returns the line of the nearest parent that exists.
func Line(node *yaml.Node, field string) int {
	_, line := Find(node, field)
	return line
}

// Find follows as much of a field's path as exists, and returns the node that it reaches and that node's line.
func Find(node *yaml.Node, field string) (*yaml.Node, int) {
	if node == nil {
		return nil, 1
	}
	// Where fields conflict, Tekton's message lists them all. Take the first.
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

// step follows the first key or index of a path. label is the node on whose line that key or item is written.
func step(node *yaml.Node, field string) (label, value *yaml.Node, rest string) {
	if node.Alias != nil {
		node = node.Alias
	}
	if inside, indexed := strings.CutPrefix(field, "["); indexed {
		selector, rest, _ := strings.Cut(inside, "]")
		if node.Kind != yaml.SequenceNode {
			label, value, _ = Entry(node, selector)
			return label, value, rest
		}
		value = element(node, selector)
		return value, value, rest
	}
	return Entry(node, field)
}

// element finds a list's entry by its index or, as some of Tekton's messages do, by its name.
func element(list *yaml.Node, selector string) *yaml.Node {
	for i, item := range list.Content {
		if _, name, _ := Entry(item, "name"); strconv.Itoa(i) == selector || name != nil && name.Value == selector {
			return item
		}
	}
	return nil
}

// Entry returns the entry of a mapping that a path starts with, and the rest of the path.
// It takes the longest key that matches, since a key may itself contain dots.
func Entry(mapping *yaml.Node, field string) (key, value *yaml.Node, rest string) {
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
			key, value, rest = Entry(source.Alias, field)
		}
	}
	return key, value, rest
}

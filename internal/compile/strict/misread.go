package strict

import (
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
)

// Misreading is a key or a value that YAML reads differently from how it was written: 3.10 becomes 3.1, and no becomes false.
type Misreading struct {
	compile.Problem
	Line int
}

// textFields contain the author's own values, at any depth. Elsewhere "yes" is a fine boolean, and 0.50 a fine quantity.
var textFields = []string{
	"value", "values", "default", "enum", "input", "args", "command", "forEach", "labels", "annotations", "volumeAttributes",
	"constant", "defaultValue", "parameterValues",
}

var (
	leadingZero = regexp.MustCompile(`^[-+]?0[0-9_]+$`)
	// pythonFloat is how the KFP SDK writes a number: 3.0 or 1.0e-05, but never 3.10 or 1e-5.
	pythonFloat = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.(0|[0-9]*[1-9])|(\.[0-9]+)?e[-+][0-9]{2,})$`)
	exponent    = regexp.MustCompile(`^-?[0-9.]+[eE][-+]?[0-9]+$`)
)

// Misread compares a document as it was written with what Kubernetes reads it as.
func Misread(written *yamlv3.Node, read plan.Value) []Misreading {
	var found misreadings
	found.compare(written, read, yamlLocation{})
	return found
}

// MisreadText is Misread for a text and the JSON that OneDocument made of it.
func MisreadText(text string, data []byte) (problems compile.Problems) {
	read, err := plan.Parse(string(data))
	if err != nil || json.Valid([]byte(strings.TrimPrefix(text, "\ufeff"))) {
		return nil // no document, or one whose numbers kept their digits
	}
	for decoder := yamlv3.NewDecoder(strings.NewReader(text)); ; {
		var document yamlv3.Node
		if decoder.Decode(&document) != nil {
			return problems
		}
		// A program wrote it, and Python writes the number one as 1.0.
		var found misreadings
		found.compare(document.Content[0], read, yamlLocation{hasFloats: true})
		for _, m := range found {
			problems = append(problems, m.Problem)
		}
	}
}

type misreadings []Misreading

type yamlLocation struct {
	location
	// name is the innermost key.
	name string
	// isText is set within one of textFields, and inKFP within a compiled pipeline or a job, whose numbers are doubles.
	isText, inKFP bool
	// hasFloats is set where a number may be written as Python does.
	hasFloats bool
}

// meansNumber reports whether a text is a KFP value that is written as its double would be.
func (at yamlLocation) meansNumber(text string) bool {
	if at.hasFloats && pythonFloat.MatchString(text) {
		return true
	}
	if !at.inKFP || leadingZero.MatchString(text) {
		return false
	}
	if whole, isWhole := new(big.Int).SetString(text, 10); isWhole {
		_, accuracy := whole.Float64()
		return accuracy == big.Exact
	}
	// People write a job's values, and a learning rate as 1e-5.
	return pythonFloat.MatchString(text) || strings.HasPrefix(at.field, "runtimeConfig.") && exponent.MatchString(text)
}

func (found *misreadings) add(node *yamlv3.Node, at yamlLocation, format string, args ...any) {
	*found = append(*found, Misreading{compile.Problem{Field: at.field, Task: at.task, Message: fmt.Sprintf(format, args...)}, node.Line})
}

func (found *misreadings) compare(node *yamlv3.Node, read plan.Value, at yamlLocation) {
	switch {
	case node.Alias != nil:
		found.compare(node.Alias, read, at)
	case node.Kind == yamlv3.MappingNode && read.Kind == plan.Map:
		_, compiled := read.Fields["deploymentSpec"]
		at.inKFP = at.inKFP || compiled || at.name == "runtimeConfig"
		found.compareFields(node, read, at, map[string]bool{})
	case node.Kind == yamlv3.SequenceNode && len(node.Content) == len(read.Items):
		for i, item := range node.Content {
			entry := at
			entry.field += "[" + strconv.Itoa(i) + "]"
			if !at.isText && (at.name == "tasks" || at.name == "finally") {
				entry.task = read.Items[i].Fields["name"].Text
			}
			found.compare(item, read.Items[i], entry)
		}
	case node.Kind != yamlv3.ScalarNode, node.Style != 0, node.Value == "", read.Kind != plan.Literal, read.Text == node.Value:
	case node.Value == "~" && !strings.HasSuffix(at.field, "]"):
		// It leaves a field out, but in a list of arguments it may be the home folder.
	case at.isText && !at.meansNumber(node.Value):
		found.add(node, at, "%s is read as %s; quote it, or write %[2]s if that is meant", node.Value, read.Text)
	case leadingZero.MatchString(node.Value) && !strings.HasSuffix(strings.ToLower(at.name), "mode"):
		// Only a file's mode is meant as octal.
		found.add(node, at, "%s is read as %s; quote it if it is text, or leave out the leading zero", node.Value, read.Text)
	}
}

// compareFields takes a mapping's own keys first, since they override those that it merges.
func (found *misreadings) compareFields(mapping *yamlv3.Node, read plan.Value, at yamlLocation, seen map[string]bool) {
	var merged []*yamlv3.Node
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		key, value := mapping.Content[i], mapping.Content[i+1]
		inner := at
		inner.location, inner.name, inner.isText = at.key(key.Value), key.Value, at.isText || slices.Contains(textFields, key.Value)
		switch field, kept := read.Fields[key.Value]; {
		case key.Tag == "!!merge" && value.Kind == yamlv3.SequenceNode:
			merged = append(merged, value.Content...)
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case seen[key.Value], key.Kind != yamlv3.ScalarNode:
		case kept:
			found.compare(value, field, inner)
		default:
			found.add(key, inner, "the key %s is read as a boolean or a number, and loses its name; quote it", key.Value)
		}
		seen[key.Value] = true
	}
	for _, source := range merged {
		if source.Alias != nil {
			source = source.Alias
		}
		found.compareFields(source, read, at, seen)
	}
}

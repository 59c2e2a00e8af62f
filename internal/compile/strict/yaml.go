package strict

import (
	"errors"
	"fmt"
	"io"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
)

// OneDocument turns one YAML or JSON document into JSON, as kubectl would. No document gives no bytes.
func OneDocument(text string, maxBytes int) ([]byte, error) {
	// A YAML parser would round JSON's numbers, and refuse the escapes that it writes for an emoji.
	if document, err := plan.Parse(strings.TrimPrefix(text, "\ufeff")); err == nil {
		return []byte(document.JSON()), nil
	}
	var found *yamlv3.Node
	for decoder := yamlv3.NewDecoder(strings.NewReader(text)); ; {
		document := &yamlv3.Node{}
		switch err := decoder.Decode(document); {
		case errors.Is(err, io.EOF):
			return fromText(text, found, maxBytes)
		case err != nil:
			return nil, fmt.Errorf("%w; write JSON or YAML", err)
		case document.Content[0].Tag == "!!null":
		case found != nil:
			return nil, fmt.Errorf("line %d starts a second document; write one", document.Line)
		default:
			found = document
		}
	}
}

// fromText converts the original text directly where it can. That avoids ToJSON's copy, which costs more than all the rest.
func fromText(text string, document *yamlv3.Node, maxBytes int) ([]byte, error) {
	if document != nil && FitsIn(document, new(maxBytes)) {
		// It reads the first document, even an empty one.
		if data, err := yaml.YAMLToJSONStrict([]byte(text)); err == nil && string(data) != "null" {
			return data, nil
		}
	}
	return ToJSON(document, maxBytes)
}

// ToJSON converts a parsed document, unless its aliases would expand past maxBytes.
func ToJSON(document *yamlv3.Node, maxBytes int) ([]byte, error) {
	if document == nil {
		return nil, nil
	}
	if !FitsIn(document, new(maxBytes)) {
		return nil, &expr.LimitError{Message: fmt.Sprintf("as JSON, with its aliases expanded, it is larger than max-value-bytes (%d); repeat a task with forEach", maxBytes)}
	}
	restyle(document)
	// Kubernetes reads YAML 1.1, where a bare "no" is a boolean, so its converter has the last word.
	text, err := yamlv3.Marshal(document)
	if err != nil {
		return nil, err
	}
	return yaml.YAMLToJSONStrict(text)
}

// restyle avoids the forms that the library writes back with another value: blocks, and a null with no text.
func restyle(node *yamlv3.Node) {
	node.HeadComment, node.LineComment, node.FootComment = "", "", ""
	if blocks := yamlv3.LiteralStyle | yamlv3.FoldedStyle; node.Style&blocks != 0 {
		node.Style = node.Style&^blocks | yamlv3.DoubleQuotedStyle
	}
	if node.Tag == "!!null" && node.Value == "" {
		node.Value = "null"
	}
	for _, inner := range node.Content {
		restyle(inner)
	}
}

// FitsIn subtracts a node's approximate size as JSON, with aliases expanded, from room. It stops and returns false once room is used up.
func FitsIn(node *yamlv3.Node, room *int) bool {
	const perAlias = 16 // ends an alias that contains itself before the stack is deep
	*room -= max(len(node.Value)+1, len(`"a",`))
	if node.Alias != nil {
		*room -= perAlias
		return *room >= 0 && FitsIn(node.Alias, room)
	}
	for _, inner := range node.Content {
		if !FitsIn(inner, room) {
			return false
		}
	}
	return *room >= 0
}

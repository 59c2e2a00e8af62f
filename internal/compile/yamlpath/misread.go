package yamlpath

import (
	"encoding/json"

	"go.yaml.in/yaml/v3"

	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/core/plan"
)

// Misread lists the fields whose decoded value differs from what was written, as 3.1 does from a bare 3.10. node may be nil.
func Misread(node *yaml.Node, decoded any) []strict.Misreading {
	if node == nil {
		return nil
	}
	data, _ := json.Marshal(decoded) // it was decoded from JSON
	value, _ := plan.Parse(string(data))
	return strict.Misread(node, value)
}

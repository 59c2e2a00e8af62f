package compile

import (
	"slices"
	"strings"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
)

// libraryName is the Codec of a Graph's or a Task's name, which is NAMESPACE/NAME for one in a library namespace.
var libraryName = Codec[string]{
	Format: AnyText.Format,
	Parse: func(name string) (string, error) {
		for _, part := range strings.SplitN(name, "/", 2) {
			if _, err := ObjectName.Parse(part); err != nil {
				return name, err
			}
		}
		return name, nil
	},
}

// InLibrary returns the spec of a library's Graph with that namespace before the names of its Tasks and Graphs. A run's
// own namespace could otherwise replace them, or lack them.
func InLibrary(spec []byte, namespace string) []byte {
	tree, err := plan.Parse(string(spec))
	if err != nil {
		return spec // the compiler reports it
	}
	qualify(tree, namespace)
	return []byte(tree.JSON())
}

func qualify(graph plan.Value, namespace string) {
	for _, task := range slices.Concat(graph.Fields["tasks"].Items, graph.Fields["finally"].Items) {
		for _, ref := range []map[string]plan.Value{task.Fields["taskRef"].Fields, task.Fields["graphRef"].Fields} {
			name, kind, version := ref["name"].Text, ref["kind"].Text, ref["apiVersion"].Text
			shareable := kind == "" || kind == KindTask || kind == KindGraph && (version == "" || strings.HasPrefix(version, weft.GroupName+"/"))
			if shareable && name != "" && ref["resolver"].Text == "" && !strings.Contains(name, "/") {
				ref["name"] = plan.Text(namespace + "/" + name)
			}
		}
		qualify(task.Fields["graphSpec"], namespace)
		if embedded := task.Fields["taskSpec"].Fields; embedded["kind"].Text == KindGraph {
			qualify(embedded["spec"], namespace)
		}
	}
}

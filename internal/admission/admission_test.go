package admission

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestCheckGraph(t *testing.T) {
	for _, c := range []struct{ name, spec, want string }{
		{"valid", `spec: {tasks: [{name: a, taskRef: {name: echo}}]}`, ""},
		{"no spec", ``, `Graph "ci" is invalid: spec.tasks: missing; a graph needs at least one task`},
		{"a param that only an embedded Graph could inherit", `spec: {tasks: [{name: a, wait: {duration: $(params.soak)}}]}`,
			`Graph "ci" is invalid: task "a", spec.tasks[0].wait: $(params.soak): unknown param "soak"; none is declared, so declare it or remove it`},
	} {
		t.Run(c.name, func(t *testing.T) {
			object := &unstructured.Unstructured{}
			if err := yaml.Unmarshal([]byte("metadata: {name: ci}\n"+c.spec), &object.Object); err != nil {
				t.Fatal(err)
			}
			got := ""
			if err := checkGraph(t.Context(), object); err != nil {
				got = err.Error()
			}
			if got != c.want {
				t.Errorf("\n got %s\nwant %s", got, c.want)
			}
		})
	}
}

package offline

import (
	"encoding/json"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/core/plan"
)

// place is a part of a document. Specs are searched untyped, so that a fault in
// one place, or in what is Tekton's to judge, hides none in another.
type place struct {
	value plan.Value
	field string
	// task names the innermost task around it.
	task string
}

func (d Document) root() place {
	value, _ := plan.Parse(string(toJSON(d.Object.Object))) // it was JSON a moment ago
	return place{value: value}
}

func (p place) at(key string) place {
	return place{p.value.Fields[key], strings.TrimPrefix(p.field+"."+key, "."), p.task}
}

func (p place) text(key string) string { return p.value.Fields[key].Text }

func (p place) isObject() bool { return p.value.Kind == plan.Map }

// fields gives an object as an unstructured one holds it, and nil for anything else.
func (p place) fields() (fields map[string]any) {
	_ = json.Unmarshal([]byte(p.value.JSON()), &fields) // it fails only for what is no object
	return fields
}

func (p place) entries() []place {
	entries := make([]place, len(p.value.Items))
	for i, item := range p.value.Items {
		entries[i] = place{item, fmt.Sprintf("%s[%d]", p.field, i), p.task}
	}
	return entries
}

func (p place) names() []string {
	var names []string
	for _, entry := range p.entries() {
		names = append(names, entry.text("name"))
	}
	return names
}

func (p place) typeMeta() metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: p.text("apiVersion"), Kind: p.text("kind")}
}

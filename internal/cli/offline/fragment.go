package offline

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/core/plan"
)

// fragment is a part of a document, with its path. Specs are searched untyped, so that an error in
// one part, or in a field that only Tekton validates, does not hide the errors in another.
type fragment struct {
	value plan.Value
	field string
	// task names the innermost task around it.
	task string
}

func (d Document) root() fragment {
	value, _ := plan.Parse(string(toJSON(d.Object.Object))) // it was JSON a moment ago
	return fragment{value: value}
}

func (p fragment) at(key string) fragment {
	return fragment{p.value.Fields[key], strings.TrimPrefix(p.field+"."+key, "."), p.task}
}

func (p fragment) text(key string) string { return p.value.Fields[key].Text }

func (p fragment) isObject() bool { return p.value.Kind == plan.Map }

// fields returns an object in unstructured form, and nil for any other value.
func (p fragment) fields() (fields map[string]any) {
	_ = json.Unmarshal([]byte(p.value.JSON()), &fields) // it fails only for what is no object
	return fields
}

func (p fragment) entries() []fragment {
	entries := make([]fragment, len(p.value.Items))
	for i, item := range p.value.Items {
		entries[i] = fragment{item, fmt.Sprintf("%s[%d]", p.field, i), p.task}
	}
	return entries
}

// visit calls f for the fragment and for all that it contains.
func (p fragment) visit(f func(fragment)) {
	f(p)
	for _, entry := range p.entries() {
		entry.visit(f)
	}
	for _, key := range slices.Sorted(maps.Keys(p.value.Fields)) {
		p.at(key).visit(f)
	}
}

func (p fragment) names() []string {
	var names []string
	for _, entry := range p.entries() {
		names = append(names, entry.text("name"))
	}
	return names
}

func (p fragment) typeMeta() metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: p.text("apiVersion"), Kind: p.text("kind")}
}

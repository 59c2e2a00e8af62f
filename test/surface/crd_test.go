package surface

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"weft.dev/weft/test/harness"
)

// definition is what a user can tell of a CustomResourceDefinition's spec.
type definition struct {
	Group, Scope string
	Names        struct {
		Kind, Plural           string
		ShortNames, Categories []string
	}
	Versions []struct {
		Name   string
		Served bool
		Schema struct{ OpenAPIV3Schema *schema }
	}
}

type schema struct {
	Type                        string
	Enum                        []json.RawMessage
	Required                    []string
	Properties                  map[string]*schema
	Items, AdditionalProperties *schema
	Open                        bool `json:"x-kubernetes-preserve-unknown-fields"`
}

func (n names) addCRDs(t *testing.T) {
	t.Helper()
	core, _ := filepath.Glob(root + "/config/*.yaml") // the patterns are sound
	compat, _ := filepath.Glob(root + "/config/compat/*/*.yaml")
	for _, file := range slices.Concat(core, compat) {
		text, err := os.ReadFile(file)
		must(t, err)
		objects, err := harness.Parse(string(text))
		must(t, err)
		for _, object := range objects {
			if object.GetKind() == "CustomResourceDefinition" {
				var crd definition
				spec, err := json.Marshal(object.Object["spec"])
				must(t, err)
				must(t, json.Unmarshal(spec, &crd))
				n.addCRD(crd)
			}
		}
	}
}

func (n names) addCRD(crd definition) {
	for _, name := range slices.Concat([]string{crd.Names.Plural}, crd.Names.ShortNames, crd.Names.Categories) {
		n.add("crd %s %s %s, also called %s", crd.Group, crd.Scope, crd.Names.Kind, name)
	}
	for _, version := range crd.Versions {
		if version.Served {
			n.addSchema(crd.Group+"/"+version.Name+" "+crd.Names.Kind, version.Schema.OpenAPIV3Schema, false)
		}
	}
}

// addSchema has lines for what a schema allows, so that a stricter one lacks some of them.
func (n names) addSchema(path string, schema *schema, optional bool) {
	n.add("crd %s %s", path, cmp.Or(schema.Type, "any"))
	if optional {
		n.add("crd %s is optional", path)
	}
	if schema.Open {
		n.add("crd %s keeps any field", path)
	}
	for _, value := range schema.Enum {
		n.add("crd %s may be %s", path, value)
	}
	for name, field := range schema.Properties {
		n.addSchema(path+"."+name, field, !slices.Contains(schema.Required, name))
	}
	if schema.Items != nil {
		n.addSchema(path+"[]", schema.Items, false)
	}
	if schema.AdditionalProperties != nil {
		n.addSchema(path+".*", schema.AdditionalProperties, false)
	}
}

package surface

import (
	"cmp"
	"go/types"
	"reflect"
	"slices"
	"strings"
)

// addOutput takes the fields of a struct that a command prints for -o json. It goes by the struct's name.
func (n names) addOutput(printed types.Type) {
	if pointer, ok := printed.(*types.Pointer); ok {
		printed = pointer.Elem()
	}
	if named, ok := printed.(*types.Named); ok {
		n.addJSON(strings.TrimSuffix(named.Obj().Name(), "Output"), named, nil)
	}
}

// addJSON follows encoding/json. Above holds the structs around a value, which end a recursion.
func (n names) addJSON(path string, t types.Type, above []types.Type) {
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		t = pointer.Elem()
	}
	if types.NewMethodSet(types.NewPointer(t)).Lookup(nil, "MarshalJSON") != nil {
		n.add("json %s %s", path, spell(t))
		return
	}
	switch shape := t.Underlying().(type) {
	case *types.Struct:
		n.add("json %s object", path)
		if !slices.Contains(above, t) {
			n.addFields(path, shape, append(above, t))
		}
	case *types.Slice:
		n.addJSON(path+"[]", shape.Elem(), above)
	case *types.Map:
		n.addJSON(path+".*", shape.Elem(), above)
	case *types.Basic:
		if shape.Info()&types.IsNumeric != 0 {
			n.add("json %s number", path)
		} else {
			n.add("json %s %s", path, shape.Name())
		}
	default:
		n.add("json %s any", path)
	}
}

func (n names) addFields(path string, shape *types.Struct, above []types.Type) {
	for i := range shape.NumFields() {
		field := shape.Field(i)
		key, _, _ := strings.Cut(reflect.StructTag(shape.Tag(i)).Get("json"), ",")
		switch {
		case field.Embedded() && key == "":
			n.addJSON(path, field.Type(), above)
		case field.Exported() && key != "-":
			n.addJSON(path+"."+cmp.Or(key, field.Name()), field.Type(), above)
		}
	}
}

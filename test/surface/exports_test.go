package surface

import (
	"fmt"
	"go/types"
	"reflect"
	"strings"
)

func (n names) addExports(p *sourcePackage) {
	if !strings.HasPrefix(p.folder, "pkg/") {
		return
	}
	for _, name := range p.Scope().Names() {
		object := p.Scope().Lookup(name)
		if !object.Exported() {
			continue
		}
		prefix := "go " + p.folder + " " + name
		switch object := object.(type) {
		case *types.Const:
			n.add("%s const %s = %s", prefix, spell(object.Type()), object.Val().ExactString())
		case *types.TypeName:
			n.addType(prefix, object.Type())
		default:
			n.add("%s %s", prefix, spell(object.Type()))
		}
	}
}

func (n names) addType(prefix string, declared types.Type) {
	switch shape := declared.Underlying().(type) {
	case *types.Struct:
		n.add("%s type struct", prefix)
		for i := range shape.NumFields() {
			if field := shape.Field(i); field.Exported() {
				key, _, _ := strings.Cut(reflect.StructTag(shape.Tag(i)).Get("json"), ",")
				n.add("%s", strings.TrimSuffix(fmt.Sprintf("%s.%s %s as %s", prefix, field.Name(), spell(field.Type()), key), " as "))
			}
		}
	case *types.Interface:
		n.add("%s type interface", prefix)
		for method := range shape.Methods() {
			n.add("%s.%s %s", prefix, method.Name(), spell(method.Type()))
		}
	default:
		n.add("%s type %s", prefix, spell(shape))
	}
	// A promoted method is left to the embedded field's line.
	if named, ok := types.Unalias(declared).(*types.Named); ok {
		for method := range named.Methods() {
			if method.Exported() {
				n.add("%s.%s %s", prefix, method.Name(), spell(method.Type()))
			}
		}
	}
}

// spell leaves out the names of a function's parameters, which no caller depends on.
func spell(t types.Type) string {
	if signature, ok := t.(*types.Signature); ok {
		t = types.NewSignatureType(nil, nil, nil, unnamed(signature.Params()), unnamed(signature.Results()), signature.Variadic())
	}
	return types.TypeString(t, func(p *types.Package) string { return strings.TrimPrefix(p.Path(), modulePrefix) })
}

func unnamed(tuple *types.Tuple) *types.Tuple {
	var variables []*types.Var
	for variable := range tuple.Variables() {
		variables = append(variables, types.NewParam(0, nil, "", variable.Type()))
	}
	return types.NewTuple(variables...)
}

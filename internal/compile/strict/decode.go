// Package strict decodes a user's JSON into a Go type, and explains each field that does not fit.
package strict

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
)

// Decode fills target, a pointer, unless there are problems. The standard
// decoders stop at the first fault and do not say which list entry contains it.
func Decode[T any](data []byte, target *T) compile.Problems {
	if len(data) == 0 {
		return nil
	}
	document, err := plan.Parse(string(data))
	if err != nil {
		return compile.Problems{{Message: err.Error()}}
	}
	var w walker
	w.check(document, reflect.TypeFor[T](), location{})
	if len(w.problems) > 0 {
		return w.problems
	}
	if err := json.Unmarshal(data, target); err != nil {
		return compile.Problems{{Message: err.Error()}}
	}
	return nil
}

type walker struct{ problems compile.Problems }

type location struct {
	field, task string
	// anyCase is set inside the specs that Tekton stores without a schema, where it reads mountpath as mountPath.
	anyCase bool
}

func (p location) key(name string) location {
	p.field = strings.TrimPrefix(p.field+"."+name, ".")
	return p
}

func (w *walker) report(at location, format string, args ...any) {
	w.problems = append(w.problems, compile.Problem{Field: at.field, Task: at.task, Message: fmt.Sprintf(format, args...)})
}

func (w *walker) check(value plan.Value, want reflect.Type, at location) {
	optional := want.Kind() == reflect.Pointer
	for want.Kind() == reflect.Pointer {
		want = want.Elem()
	}
	at.anyCase = at.anyCase || want == reflect.TypeFor[tektonv1.EmbeddedTask]() || want == reflect.TypeFor[tektonv1.PipelineSpec]()
	_, decodesItself := reflect.New(want).Interface().(json.Unmarshaler)
	null := value.Kind == plan.Literal && value.Text == "null"
	switch kind := want.Kind(); {
	case !decodesItself && kind == reflect.Struct && (value.Kind == plan.Map || null && !optional):
		w.checkFields(value, want, at)
	case null:
	case !decodesItself && kind == reflect.Map && value.Kind == plan.Map:
		for _, key := range slices.Sorted(maps.Keys(value.Fields)) {
			w.check(value.Fields[key], want.Elem(), at.key(key))
		}
	case !decodesItself && kind == reflect.Slice && value.Kind == plan.List:
		isTaskList := strings.HasSuffix(want.Elem().Name(), "Task")
		for i, item := range value.Items {
			entry := at
			entry.field += "[" + strconv.Itoa(i) + "]"
			if name := item.Fields["name"]; isTaskList && name.Kind == plan.String {
				entry.task = name.Text
			}
			w.check(item, want.Elem(), entry)
		}
	case json.Unmarshal([]byte(value.JSON()), reflect.New(want).Interface()) != nil:
		w.report(at, "%s", mismatch(value, want))
	}
}

func (w *walker) checkFields(object plan.Value, want reflect.Type, at location) {
	known := fieldsOf(want)
	names, given := slices.Sorted(maps.Keys(known)), map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(object.Fields)) {
		matches := func(name string) bool { return name == key || at.anyCase && strings.EqualFold(name, key) }
		if i := slices.IndexFunc(names, matches); i >= 0 {
			w.check(object.Fields[key], known[names[i]], at.key(key))
			given[names[i]] = true
		} else {
			w.report(at.key(key), "unknown field %q; %s", key, Suggest(key, names))
			w.problems[len(w.problems)-1].UnknownField = key
		}
	}
	// Tekton's ParamValue has no zero value: one that was left out cannot be encoded again.
	if known["value"] == reflect.TypeFor[tektonv1.ParamValue]() && !given["value"] {
		w.report(at.key("value"), "missing; give it a value")
	}
}

func fieldsOf(structure reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for field := range structure.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case field.Anonymous && name == "":
			maps.Copy(fields, fieldsOf(field.Type))
		case name != "" && name != "-":
			fields[name] = field.Type
		}
	}
	return fields
}

func mismatch(value plan.Value, want reflect.Type) string {
	got := expr.Excerpt(value)
	switch {
	case want.Kind() == reflect.String && (got == "true" || got == "false"):
		return "got the boolean " + got + " where text belongs; YAML reads a bare y, n, yes, no, on or off as one, so put it in quotes"
	case want.Kind() == reflect.String && value.Kind == plan.Literal:
		return "got the number " + got + " where text belongs; put it in quotes"
	case value.Kind == plan.String && json.Unmarshal([]byte(value.Text), reflect.New(want).Interface()) == nil:
		return "got " + got + "; write " + describe(want) + ", with no quotes around it"
	default:
		return "got " + got + "; write " + describe(want)
	}
}

func describe(want reflect.Type) string {
	switch want.Name() {
	case "Duration":
		return "a duration such as 90s or 1h30m"
	case "Time":
		return "a time such as 2030-01-31T02:00:00Z"
	case "Quantity":
		return "a quantity such as 500m or 1Gi"
	case "IntOrString":
		return "a whole number, or text in quotes"
	}
	switch want.Kind() {
	case reflect.String:
		return "text"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "a mapping of fields"
	case reflect.Float64:
		return "a number"
	default:
		return "a whole number"
	}
}

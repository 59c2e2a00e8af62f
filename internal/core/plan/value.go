package plan

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Kind is the JSON type of a Value.
type Kind uint8

// The kinds. A Literal is a number, a boolean or null, kept as it was written.
const (
	String Kind = iota
	Literal
	List
	Map
)

// Value is a param, a result or an item: any JSON, whose numbers keep their digits.
// The zero Value is the empty string. Values are shared, so never change one.
type Value struct {
	Kind   Kind
	Text   string
	Items  []Value
	Fields map[string]Value
}

// Text makes a string.
func Text(s string) Value { return Value{Text: s} }

// Int makes a number.
func Int(n int64) Value { return Value{Kind: Literal, Text: strconv.FormatInt(n, 10)} }

// ListOf makes a list.
func ListOf(items []Value) Value { return Value{Kind: List, Items: items} }

// MapOf makes an object.
func MapOf(fields map[string]Value) Value { return Value{Kind: Map, Fields: fields} }

// Parse reads one JSON document.
func Parse(text string) (Value, error) {
	var v Value
	err := json.Unmarshal([]byte(text), &v)
	return v, err
}

// String returns a string bare, and anything else as compact JSON.
func (v Value) String() string {
	if v.Kind == String || v.Kind == Literal {
		return v.Text
	}
	return v.JSON()
}

// JSON returns the value as compact JSON, with sorted keys.
func (v Value) JSON() string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v.native()); err != nil {
		panic(err) // only a Literal that is not JSON gets here
	}
	return strings.TrimSuffix(out.String(), "\n")
}

// Equal reports whether two values are the same JSON.
func (v Value) Equal(other Value) bool {
	return v.Kind == other.Kind && v.Text == other.Text &&
		slices.EqualFunc(v.Items, other.Items, Value.Equal) && maps.EqualFunc(v.Fields, other.Fields, Value.Equal)
}

// Size is close to len(v.String()), without building it.
func (v Value) Size() int {
	const punctuation = 3
	if len(v.Items)+len(v.Fields) == 0 {
		return len(v.Text)
	}
	size := len(v.Text)
	for _, item := range v.Items {
		size += item.Size() + punctuation
	}
	for key, field := range v.Fields {
		size += len(key) + field.Size() + 2*punctuation
	}
	return size
}

// Depth counts the lists and objects around the innermost part of the value.
func (v Value) Depth() int {
	if len(v.Items)+len(v.Fields) == 0 {
		return 0
	}
	depth := 0
	for _, item := range v.Items {
		depth = max(depth, item.Depth()+1)
	}
	for _, field := range v.Fields {
		depth = max(depth, field.Depth()+1)
	}
	return depth
}

// MarshalJSON implements json.Marshaler.
func (v Value) MarshalJSON() ([]byte, error) { return []byte(v.JSON()), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (v *Value) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var decoded any
	if err := decoder.Decode(&decoded); err != nil {
		return err
	}
	*v = fromNative(decoded)
	return nil
}

func (v Value) native() any {
	switch v.Kind {
	case Literal:
		return json.RawMessage(v.Text)
	case List:
		items := make([]any, len(v.Items))
		for i, item := range v.Items {
			items[i] = item.native()
		}
		return items
	case Map:
		fields := make(map[string]any, len(v.Fields))
		for key, field := range v.Fields {
			fields[key] = field.native()
		}
		return fields
	default:
		return v.Text
	}
}

func fromNative(decoded any) Value {
	switch decoded := decoded.(type) {
	case string:
		return Text(decoded)
	case json.Number:
		return Value{Kind: Literal, Text: decoded.String()}
	case bool:
		return Value{Kind: Literal, Text: strconv.FormatBool(decoded)}
	case []any:
		items := make([]Value, len(decoded))
		for i, item := range decoded {
			items[i] = fromNative(item)
		}
		return ListOf(items)
	case map[string]any:
		fields := make(map[string]Value, len(decoded))
		for key, field := range decoded {
			fields[key] = fromNative(field)
		}
		return MapOf(fields)
	default:
		return Value{Kind: Literal, Text: "null"}
	}
}

// Package expr evaluates $(…) references and CEL. Values go in as data and are never read again as either.
package expr

import (
	"fmt"
	"strconv"

	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/internal/core/plan"
)

// Reference is one $(…), or one use of a variable in CEL.
type Reference struct {
	// Source is the reference as it was written.
	Source string
	// Path is its fields and indexes in order: $(a.b['c'][0]) is a, b, c, 0.
	Path []string
	// Star is set for a trailing [*].
	Star bool
}

// Part is the step of the path at a position, or "" past its end.
func (r Reference) Part(position int) string {
	if position < len(r.Path) {
		return r.Path[position]
	}
	return ""
}

// Select follows the reference's path from a position into a value. Text that
// contains JSON can be selected from, since a result is often just that.
func (r Reference) Select(value plan.Value, from int) (plan.Value, error) {
	for _, step := range r.Path[min(from, len(r.Path)):] {
		value = Structured(value)
		switch index, err := strconv.Atoi(step); {
		case value.Kind == plan.Map:
			field, ok := value.Fields[step]
			if !ok {
				return plan.Value{}, fmt.Errorf("%s: %s has no field %q", r.Source, Excerpt(value), step)
			}
			value = field
		case value.Kind != plan.List || err != nil:
			return plan.Value{}, fmt.Errorf("%s: cannot select %q from %s", r.Source, step, Excerpt(value))
		case index < 0 || index >= len(value.Items):
			return plan.Value{}, fmt.Errorf("%s: index %d is outside a list of %d", r.Source, index, len(value.Items))
		default:
			value = value.Items[index]
		}
	}
	if r.Star {
		value = Structured(value)
	}
	return value, nil
}

// Structured reads text that contains a JSON array or object as one, and leaves anything else as it is.
func Structured(value plan.Value) plan.Value {
	if value.Kind == plan.String {
		if parsed, err := plan.Parse(value.Text); err == nil && (parsed.Kind == plan.List || parsed.Kind == plan.Map) {
			return parsed
		}
	}
	return value
}

// Excerpt shows the start of a value in a message.
func Excerpt(value plan.Value) string {
	const length = 60
	return plain.ClipEnd(value.JSON(), length)
}

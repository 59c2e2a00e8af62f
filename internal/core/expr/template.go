package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"weft.dev/weft/internal/core/plan"
)

// ErrForeign is what Expander.Lookup returns to leave a reference as written, for Tekton or the shell.
var ErrForeign = errors.New("not a reference that a graph resolves")

// LimitError is a value or an expression past one of the operator's limits.
type LimitError struct{ Message string }

func (e *LimitError) Error() string { return e.Message }

func tooLarge(limit int) error {
	return &LimitError{fmt.Sprintf("the value is larger than max-value-bytes (%d); pass large data as files", limit)}
}

// Expander replaces references in one pass.
type Expander struct {
	Lookup func(Reference) (plan.Value, error)
	// MaxBytes bounds what the references of one call add up to.
	MaxBytes int
}

// Text replaces each reference with its value: a string bare, anything else as JSON.
func (e Expander) Text(text string) (string, error) {
	pass := expansion{Expander: e}
	expanded := pass.text(text)
	return expanded, pass.err
}

// Value replaces references in every string of a value. A string that is one
// reference ending in [*] becomes the list or object itself, and in a list any
// reference to a list is spliced in. An item's JSON stays text without the [*].
func (e Expander) Value(value plan.Value) (plan.Value, error) {
	pass := expansion{Expander: e}
	return pass.value(value), pass.err
}

// Param is Value where, as in Tekton, a whole reference to an array or object needs no [*].
func (e Expander) Param(value plan.Value) (plan.Value, error) {
	pass := expansion{Expander: e}
	if whole, ok := pass.whole(value, true); ok {
		return whole, pass.err
	}
	return pass.value(value), pass.err
}

type expansion struct {
	Expander
	added int
	err   error
}

func (e *expansion) lookup(reference Reference) (plan.Value, bool) {
	if e.err != nil {
		return plan.Value{}, false
	}
	value, err := e.Lookup(reference)
	if errors.Is(err, ErrForeign) {
		return plan.Value{}, false
	}
	e.added += value.Size()
	if err == nil && e.added > e.MaxBytes {
		err = fmt.Errorf("%s: %w", reference.Source, tooLarge(e.MaxBytes))
	}
	e.err = err
	return value, err == nil
}

func (e *expansion) text(text string) string {
	return replaceReferences(text, func(reference Reference) string {
		if value, ok := e.lookup(reference); ok {
			return value.String()
		}
		return reference.Source
	})
}

// whole resolves a string that is one reference and keeps its structure.
func (e *expansion) whole(value plan.Value, starOptional bool) (plan.Value, bool) {
	reference, ok := Whole(value.Text)
	isJSON := reference.Part(0) == "item" || reference.Part(0) == "tasks" && reference.Part(2) == "iterations"
	if !ok || !reference.Star && (!starOptional || isJSON) {
		return plan.Value{}, false
	}
	return e.lookup(reference)
}

func (e *expansion) value(value plan.Value) plan.Value {
	switch value.Kind {
	case plan.String:
		if whole, ok := e.whole(value, false); ok {
			return whole
		}
		return plan.Text(e.text(value.Text))
	case plan.List:
		items := make([]plan.Value, 0, len(value.Items))
		for _, item := range value.Items {
			switch whole, ok := e.whole(item, true); {
			case !ok:
				items = append(items, e.value(item))
			case whole.Kind == plan.List:
				items = append(items, whole.Items...)
			default:
				items = append(items, plan.Text(whole.String()))
			}
		}
		return plan.ListOf(items)
	case plan.Map:
		fields := make(map[string]plan.Value, len(value.Fields))
		// Sorted, so that the first error is always the same one.
		for _, key := range slices.Sorted(maps.Keys(value.Fields)) {
			fields[key] = e.value(value.Fields[key])
		}
		return plan.MapOf(fields)
	default:
		return value
	}
}

// ReferencesIn lists the references in every string of a value.
func ReferencesIn(value plan.Value) []Reference {
	references := References(value.Text)
	for _, item := range value.Items {
		references = append(references, ReferencesIn(item)...)
	}
	for _, key := range slices.Sorted(maps.Keys(value.Fields)) {
		references = append(references, ReferencesIn(value.Fields[key])...)
	}
	return references
}

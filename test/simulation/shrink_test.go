package simulation

import (
	"encoding/json"
	"reflect"
)

// shrink simplifies a scenario, one field or list entry at a time, for as long as it still fails.
func shrink(s *scenario, fails func(*scenario) bool) *scenario {
	for shrunk := true; shrunk; {
		shrunk = false
		for next := 0; ; {
			candidate := &scenario{}
			must(json.Unmarshal(encode(s), candidate))
			edits := simplifications(reflect.ValueOf(candidate))
			if next >= len(edits) {
				break
			}
			edits[next]()
			if candidate.playable() && fails(candidate) {
				s, shrunk = candidate, true
			} else {
				next++
			}
		}
	}
	return s
}

// simplifications lists the edits that make a value simpler, the boldest first.
func simplifications(value reflect.Value) (edits []func()) {
	switch value.Kind() {
	case reflect.Pointer:
		if !value.IsNil() {
			return simplifications(value.Elem())
		}
	case reflect.Int:
		if value.Int() > 1 {
			edits = append(edits, func() { value.SetInt(value.Int() / 2) })
		}
	case reflect.Slice:
		for i := range value.Len() {
			edits = append(edits, func() { value.Set(reflect.AppendSlice(value.Slice(0, i), value.Slice(i+1, value.Len()))) })
		}
		for i := range value.Len() {
			edits = append(edits, simplifications(value.Index(i))...)
		}
	case reflect.Struct:
		for i := value.NumField() - 1; i >= 0; i-- {
			field, rule := value.Field(i), value.Type().Field(i).Tag.Get("shrink")
			if (rule == "" || rule == "whole") && !field.IsZero() {
				edits = append(edits, field.SetZero)
			}
			if rule == "" || rule == "inside" {
				edits = append(edits, simplifications(field)...)
			}
		}
	}
	return edits
}

func (s *scenario) playable() bool {
	for _, r := range s.Runs {
		if len(r.Graph.Tasks) == 0 || r.Kind == kindLoop && r.Graph.Tasks[0].Items == 0 {
			return false
		}
	}
	// A run prunes only its own children, so those of a finished one would fill the quota for good.
	return !s.QuotaCountsFinished || s.Pruner || len(s.Runs) == 1
}

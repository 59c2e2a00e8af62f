package config

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
)

// fields is Settings without its methods.
type fields Settings

// MarshalJSON returns one object, with the fields of every Section beside the others.
func (s Settings) MarshalJSON() ([]byte, error) {
	merged := map[string]json.RawMessage{}
	parts := append([]any{fields(s)}, slices.Collect(maps.Values(s.sections))...)
	if s.stored != nil {
		parts = slices.Insert(parts, 0, any(s.stored))
	}
	for _, part := range parts {
		data, err := json.Marshal(part)
		if err == nil {
			err = json.Unmarshal(data, &merged)
		}
		if err != nil {
			return nil, err
		}
	}
	return json.Marshal(merged)
}

// UnmarshalJSON reads the settings in a journal, and keeps the JSON for each Section to read its own fields from.
func (s *Settings) UnmarshalJSON(data []byte) error {
	s.stored = bytes.Clone(data)
	return json.Unmarshal(data, (*fields)(s))
}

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

// UnmarshalJSON reads the settings in a journal. A run from an older release lacks the newer settings, but may still need
// one if it first reads a definition after the upgrade. So those get their defaults.
func (s *Settings) UnmarshalJSON(data []byte) error {
	// Only default a setting here if it cannot be zero: a zero is omitted from the JSON, and would read back as the default.
	s.RemoteGrace, s.stored = Defaults().RemoteGrace, bytes.Clone(data)
	return json.Unmarshal(data, (*fields)(s))
}

package config

import "encoding/json"

// UnmarshalJSON reads the settings that a journal holds. A run of an older release lacks the newer ones,
// and can still need one, through a definition that it first reads after the upgrade.
func (s *Settings) UnmarshalJSON(data []byte) error {
	type fields Settings
	// Only a setting that cannot be zero belongs here, as zero is not stored.
	s.RemoteGrace = Defaults().RemoteGrace
	return json.Unmarshal(data, (*fields)(s))
}

package executor

import "weft.dev/weft/internal/config"

// Settings are the operator's settings that only KFP's containers have. See config.Agent for the others.
type Settings struct {
	// InlineBytes bounds a task's result. Zero is what a termination message has room for.
	InlineBytes int `json:"kfpInlineBytes,omitempty"`
	// ManageClaims allows createpvc and deletepvc.
	ManageClaims bool `json:"kfpManageClaims,omitempty"`
}

// Config declares the Settings.
var Config = &config.Section[Settings]{
	Keys: func(s *Settings) []config.Key {
		return []config.Key{config.AtLeast("kfp-inline-bytes", &s.InlineBytes, 0), config.As("kfp-manage-claims", &s.ManageClaims)}
	},
}

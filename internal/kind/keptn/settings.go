package keptn

import "weft.dev/weft/internal/config"

// Settings are what the operator can configure for this kind.
type Settings struct {
	DenoImage   string `json:"keptnDenoImage,omitempty"`
	PythonImage string `json:"keptnPythonImage,omitempty"`
	// Namespace is the shared namespace, whose definitions runs in any namespace may use. If empty, there is none.
	Namespace string `json:"-"`
}

// Config declares the Settings.
var Config = &config.Section[Settings]{
	Defaults: Settings{DenoImage: "ghcr.io/keptn/deno-runtime:v3.0.1", PythonImage: "ghcr.io/keptn/python-runtime:v1.0.8", Namespace: "keptn-system"},
	Keys: func(s *Settings) []config.Key {
		return []config.Key{config.As("keptn-deno-image", &s.DenoImage), config.As("keptn-python-image", &s.PythonImage), config.As("keptn-namespace", &s.Namespace)}
	},
}

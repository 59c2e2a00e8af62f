package pipelineloop

import "weft.dev/weft/internal/config"

// Settings are the operator's settings for PipelineLoops.
type Settings struct {
	Parallelism    int `json:"loopParallelism,omitempty"`
	IterationLimit int `json:"loopIterationLimit,omitempty"`
}

// Config declares the Settings.
var Config = &config.Section[Settings]{
	Defaults: Settings{Parallelism: 1, IterationLimit: 10_000},
	Keys: func(s *Settings) []config.Key {
		return []config.Key{config.AtLeast("loop-parallelism", &s.Parallelism, 1), config.AtLeast("loop-iteration-limit", &s.IterationLimit, 1)}
	},
}

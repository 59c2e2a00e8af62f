package kind

// CLI is what a kind adds to `tkn weft`.
type CLI struct {
	// Inputs names the params that a spec, given as JSON, declares elsewhere than in a list "params" like Tekton's.
	Inputs func(spec []byte) []string
	// AnyParam lets a run be given params that its definition does not declare.
	AnyParam bool
	// Incidental is set for a kind that only steers the pipeline around it, so that people do not think of its runs as runs.
	Incidental bool
}

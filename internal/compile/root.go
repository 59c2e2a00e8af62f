package compile

import (
	"strconv"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
)

// Compiler compiles a run, and returns the Start of its root node.
type Compiler func(source *Source) func(before plan.Tries) plan.Body

// Root wraps a kind's plan in the lifecycle of a CustomRun: its timeout, its retries, its depth and its resume.
func Root(source *Source, compiler Compiler) plan.Node {
	start := compiler(source)
	return plan.Node{
		Timeout: Duration(source.Spec.Timeout),
		Start: func(_ plan.Scope, before plan.Tries) plan.Body {
			if source.Depth() >= source.Settings.MaxDepth {
				return plan.Fail(plan.ReasonLimitExceeded,
					"custom tasks nest deeper than max-depth (%d); end the recursion with a when", source.Settings.MaxDepth)
			}
			if name := source.Annotations[weft.ResumeFromAnnotation]; name != "" {
				// The plan does not use the answer. It makes the runner load that run's successes.
				return ResumedRunLookup.Read(name, func(Identity) plan.Body { return start(before) })
			}
			return start(before)
		},
		Review: func(last plan.Outcome, before plan.Tries) plan.Review {
			return plan.Review{Outcome: last, Again: last.WorthRetrying() && before.Failed < source.Spec.Retries}
		},
	}
}

// EngineConfig gives the engine the run's identity and limits.
func (s *Source) EngineConfig() engine.Config {
	return engine.Config{
		Name: s.Name, UID: string(s.UID), Migrate: s.Compiler < Version,
		Cleanup:  s.IsCleanup(),
		MaxNodes: s.Settings.MaxNodes, MaxDepth: s.Settings.MaxDepth, MaxValueBytes: s.Settings.MaxValueBytes,
	}
}

// Depth counts the runs above this one.
func (s *Source) Depth() int {
	depth, _ := strconv.Atoi(s.Annotations[weft.DepthAnnotation]) // absent at the top
	return max(depth, 0)
}

// WithResumedRun continues with the run that this one resumes, which has no UID if there is none. resumeKey is the hash that
// the run has passed to ResumeKeyLookup, or empty.
func WithResumedRun(source *Source, resumeKey string, then func(Identity) plan.Body) plan.Body {
	lookup, earlier := ResumedRunLookup, source.Annotations[weft.ResumeFromAnnotation]
	if earlier == "" {
		lookup, earlier = ResumeKeyLookup, resumeKey
	}
	// A run in or under a finally task resumes nothing.
	if earlier == "" || source.IsCleanup() {
		return then(Identity{})
	}
	return lookup.Read(earlier, then)
}

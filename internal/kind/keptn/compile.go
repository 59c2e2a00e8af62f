// Package keptn compiles a KeptnTaskDefinition: one TaskRun, which is retried within a single timeout for all attempts.
package keptn

import (
	"fmt"
	"strings"
	"time"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
	keptnv1 "weft.dev/weft/pkg/apis/keptn/v1"
)

var (
	// DefinitionLookup finds a definition in the run's namespace, or else in the shared one.
	DefinitionLookup = compile.DefinitionLookup(keptnv1.Kind)
	// CodeLookup reads a script from a ConfigMap. The spec of its answer is a keptnv1.Inline.
	CodeLookup = compile.DefinitionLookup("ConfigMap")
	// SharedCodeLookup is CodeLookup in the shared namespace. Only a definition from that namespace uses it, so that no other
	// definition can read a ConfigMap there.
	SharedCodeLookup = compile.DefinitionLookup("shared ConfigMap")
)

const (
	defaultRetries = 10
	defaultTimeout = 5 * time.Minute
	defaultTTL     = 300 * time.Second
)

// task collects what the look-ups have returned so far. Its methods take a copy, because the engine may call a plan's functions
// more than once.
type task struct {
	source *compile.Source
	inputs inputs
	// chain starts with the run's own definition, and ends with the one that has the code.
	chain []definition
	// code is empty for a container or a URL.
	code string
}

// Compile implements compile.Compiler.
func Compile(source *compile.Source) func(plan.Tries) plan.Body {
	return func(plan.Tries) plan.Body {
		in, err := inputsOf(source)
		if err != nil {
			return plan.Fail(plan.ReasonInvalid, "%v", err)
		}
		t := task{source: source, inputs: in}
		switch ref := source.Spec.CustomRef; {
		case ref == nil:
			embedded := source.Spec.CustomSpec
			return t.follow(definition{metadata: children.Metadata(embedded.Metadata)}, embedded.Spec.Raw)
		case ref.Name == "" || ref.Resolver != "":
			return plan.Fail(plan.ReasonInvalid, "customRef names no %s; set name, as resolvers do not serve this kind", keptnv1.Kind)
		default:
			return t.fetch(ref.Name)
		}
	}
}

// group returns a group of one node. A node's timeout applies to each attempt, but a group's covers all retries, as Keptn's
// does.
func (t task) group() plan.Body {
	own, retries := t.chain[0], defaultRetries
	if own.Retries != nil {
		retries = int(*own.Retries)
	}
	node := plan.Node{
		Name:  t.runtime(),
		About: t.about(),
		Start: func(plan.Scope, plan.Tries) plan.Body { return t.child() },
		Review: func(last plan.Outcome, before plan.Tries) plan.Review {
			if last.State == plan.Failed && own.Container != nil {
				last = children.ExplainStep(t.containerTask().Steps[0], last)
			}
			return plan.Review{Outcome: last, Again: last.WorthRetrying() && before.Failed < retries, Wait: backoff(before.Failed)}
		},
	}
	return plan.Group{Nodes: []plan.Node{node}, Timeout: timeoutOf(own.Spec), Finish: func(parts plan.Scope) plan.Outcome {
		part := parts.At(0)
		outcome := part.Outcome
		if outcome.State == plan.Failed && part.Attempts > 1 {
			outcome.Message = fmt.Sprintf("%d attempts failed; the last: %s", part.Attempts, outcome.Message)
		}
		if warning := t.warning(); warning != "" {
			outcome.Message = strings.TrimPrefix(outcome.Message+"; "+warning, "; ")
		}
		return outcome
	}}
}

// backoff returns the delay before a retry. It matches that of a Job, which is what Keptn runs.
func backoff(failed int) time.Duration {
	const first, longest, doublings = 10 * time.Second, 6 * time.Minute, 6
	return min(first<<min(failed, doublings), longest)
}

func timeoutOf(spec *keptnv1.Spec) time.Duration {
	if spec.Timeout == nil {
		return defaultTimeout
	}
	return spec.Timeout.Duration.Duration
}

func (t task) runtime() string {
	switch base := t.base(); {
	case base.Container != nil:
		return "container"
	case base.Python != nil:
		return "python"
	default:
		return "deno"
	}
}

func (t task) about() string {
	base := t.base()
	var about string
	switch script := base.Script(); {
	case script == nil:
		return strings.TrimSuffix("image "+base.Container.Image+"; "+t.warning(), "; ")
	case script.InlineCode() != "":
		about = "inline code"
	case script.ConfigMapRef.Name != "":
		about = "code from ConfigMap " + script.ConfigMapRef.Name
	default:
		about = "code from " + script.HTTPRef.URL
	}
	if len(t.chain) > 1 {
		about += ", inherited from " + base.name
	}
	return about
}

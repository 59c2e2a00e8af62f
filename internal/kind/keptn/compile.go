// Package keptn compiles a KeptnTaskDefinition: one TaskRun, tried again under one deadline.
package keptn

import (
	"encoding/json"
	"fmt"
	"slices"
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
	// SharedCodeLookup is made only for a definition of the shared namespace, so that no other can read a ConfigMap there.
	SharedCodeLookup = compile.DefinitionLookup("shared ConfigMap")
)

const (
	defaultRetries = 10
	defaultTimeout = 5 * time.Minute
	defaultTTL     = 300 * time.Second
)

// definition is the run's own KeptnTaskDefinition, or one that it inherits from.
type definition struct {
	*keptnv1.Spec
	// name is empty for an embedded one.
	name     string
	shared   bool
	metadata children.Metadata
}

func (d definition) String() string {
	if d.name == "" {
		return "the embedded " + keptnv1.Kind
	}
	return fmt.Sprintf("%s %q", keptnv1.Kind, d.name)
}

// task is what is known of a run so far. Its methods take a copy, since a plan's functions may be called again.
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

func (t task) fetch(name string) plan.Body {
	var names []string
	for _, def := range t.chain {
		names = append(names, def.name)
	}
	if at := slices.Index(names, name); at >= 0 {
		return plan.Fail(plan.ReasonInvalid, "functionRef goes in a circle: %s -> %s; give one of them code in its place", strings.Join(names[at:], " -> "), name)
	}
	if limit := t.source.Settings.MaxDepth; len(t.chain) >= limit {
		return plan.Fail(plan.ReasonLimitExceeded, "functionRef goes through more than max-depth (%d) definitions; shorten the chain", limit)
	}
	return DefinitionLookup.Read(name, func(found compile.Definition) plan.Body {
		metadata := children.Metadata{Labels: found.Labels, Annotations: found.Annotations}
		return t.follow(definition{name: name, shared: found.Shared, metadata: metadata}, found.Spec.Raw)
	})
}

// follow puts a definition on the chain, and goes on to where it says that the code is.
func (t task) follow(def definition, spec []byte) plan.Body {
	var problems compile.Problems
	if def.Spec, problems = load(spec); len(problems) > 0 {
		return problems.Outcome(def.String())
	}
	t.chain = append(slices.Clip(t.chain), def)
	switch script := def.Script(); {
	case script == nil && len(t.chain) > 1:
		return plan.Fail(plan.ReasonInvalid, "%s inherits from %s, which is a container; functionRef must name a deno or python definition", t.chain[len(t.chain)-2], def)
	case script == nil:
	case script.FunctionRef.Name != "":
		return t.fetch(script.FunctionRef.Name)
	case script.InlineCode() != "":
		t.code = script.InlineCode()
	case script.ConfigMapRef.Name != "":
		return t.readCode(def)
	}
	return t.group()
}

func (t task) readCode(def definition) plan.Body {
	lookup, name := CodeLookup, def.Script().ConfigMapRef.Name
	if def.shared {
		lookup = SharedCodeLookup
	}
	return lookup.Read(name, func(found compile.Definition) plan.Body {
		var content keptnv1.Inline
		if json.Unmarshal(found.Spec.Raw, &content) != nil || content.Code == "" {
			return plan.Fail(plan.ReasonInvalid, "ConfigMap %q, which %s names, has nothing under the key %q; put the script there", name, def, keptnv1.CodeKey)
		}
		t.code = content.Code
		return t.group()
	})
}

// group is a group of one node, because a group's timeout spans its parts' retries.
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
			if own.Container != nil {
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

// backoff is that of a Job, which is what Keptn runs.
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

// base is the definition that supplies the code and the runtime.
func (t task) base() definition { return t.chain[len(t.chain)-1] }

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

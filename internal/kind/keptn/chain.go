package keptn

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
	keptnv1 "weft.dev/weft/pkg/apis/keptn/v1"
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

// fetch looks up the next definition of the chain by name.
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

// follow adds a definition to the chain, and goes on to its code: inline, in a ConfigMap, or in the definition that functionRef
// names.
func (t task) follow(def definition, spec []byte) plan.Body {
	var problems compile.Problems
	def.Spec, problems = load(spec)
	if len(problems) > 0 {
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

// base returns the last definition of the chain, which supplies the code and the runtime.
func (t task) base() definition { return t.chain[len(t.chain)-1] }

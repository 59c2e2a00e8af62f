package graph

import (
	"cmp"
	"fmt"
	"path"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/embedding"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// compiler is shared by every node of one run.
type compiler struct {
	source *compile.Source
	// library contains the definitions that have been looked up, decoded. They never change within a run.
	library map[plan.Request]*libraryEntry
	// remoteLibrary contains the Tasks and Pipelines to embed in remote children.
	remoteLibrary embedding.Library
	unknowns      unknowns
	// artifactStore is the outermost graph's, and resumeKey the hash of its key. Either may be empty.
	artifactStore, resumeKey string
}

// Compile implements compile.Compiler.
func Compile(source *compile.Source) func(plan.Tries) plan.Body {
	c := &compiler{source: source, library: map[plan.Request]*libraryEntry{}, remoteLibrary: embedding.Library{}}
	return func(plan.Tries) plan.Body { return c.root() }
}

func (c *compiler) root() plan.Body {
	source := c.source
	if sent := embedding.SendWhole(source); sent != nil {
		return sent
	}
	call := call{
		params:      children.ValuesOf(children.Params(source.Spec.Params)),
		workspaces:  children.Workspaces(source),
		outermost:   true,
		parallelism: source.Settings.Parallelism,
		inherited: inherited{
			name:           cmp.Or(source.Labels[tekton.PipelineLabelKey], source.Name),
			serviceAccount: source.Spec.ServiceAccountName,
			podTemplate:    source.PodTemplate,
			defaultTimeout: source.Spec.Timeout,
			onFailure:      v1alpha1.OnFailureDrain,
		},
	}
	call.assumesInputs = c.previewing() && source.Preview.AssumeInputs

	if ref := source.Spec.CustomRef; ref != nil {
		if ref.Name == "" || ref.Resolver != "" {
			return plan.Fail(plan.ReasonInvalid, "customRef names no Graph; set name to a Graph in this namespace, as resolvers do not serve Graphs")
		}
		return c.instantiateRef(compile.DefinitionLookup(compile.KindGraph).Request(ref.Name), call)
	}
	const subject = "the embedded Graph"
	def, problems := load(source.Spec.CustomSpec.Spec.Raw, call.outer())
	if len(problems) > 0 {
		return problems.Outcome(subject)
	}
	return c.fetchAndInstantiate(subject, def, call)
}

// instantiateRef looks up a Graph or a Pipeline by name, and instantiates it.
func (c *compiler) instantiateRef(request plan.Request, call call) plan.Body {
	call.name, call.origin = path.Base(request.Name), describe(request)
	return c.fetch([]plan.Request{request}, func() plan.Body {
		if c.library[request].absent {
			return compile.Undecided{}
		}
		return c.instantiate(describe(request), c.library[request].graph, call)
	})
}

// fetchAndInstantiate looks up everything that a definition refers to, and then instantiates it.
func (c *compiler) fetchAndInstantiate(subject string, def *definition, call call) plan.Body {
	return c.fetch(c.staticRequests(def), func() plan.Body { return c.instantiate(subject, def, call) })
}

func describe(request plan.Request) string {
	return fmt.Sprintf("%s %q", request.Kind, request.Name)
}

func (c *compiler) limits() expr.Limits {
	return expr.Limits{Cost: c.source.Settings.MaxCELCost, MaxBytes: c.source.Settings.MaxValueBytes}
}

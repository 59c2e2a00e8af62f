// Package toy compiles a Greeting: one TaskRun that prints a phrase from a ConfigMap.
//
// It is a complete kind, kept small as a model. TestToyKind builds Weft with this folder at internal/kind/toy.
package toy

import (
	"fmt"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/core/plan"
)

// Kind is the name that a CustomRun uses.
const Kind = "Greeting"

// Spec is what the user writes.
type Spec struct {
	// Language is a key of the ConfigMap "phrases".
	Language string `json:"language"`
}

// Phrase is the answer to a PhraseLookup. The journal stores it as JSON.
type Phrase struct {
	Text string `json:"text"`
}

// PhraseLookup finds the phrase for a language. A compiler has no client, so package descriptor does the reading.
var PhraseLookup = compile.Lookup[string, Phrase]{
	Kind:     "phrase",
	Name:     compile.AnyText,
	Describe: func(language string) string { return "the phrase in " + language },
	Offline:  func(language string) Phrase { return Phrase{Text: "hello in " + language} },
}

// Check returns the problems of a spec, for `tkn weft validate`.
func Check(data []byte) compile.Problems {
	_, problems := parse(data)
	return problems
}

func parse(data []byte) (spec Spec, problems compile.Problems) {
	problems = strict.Decode(data, &spec)
	if len(problems) == 0 && spec.Language == "" {
		problems = compile.Problems{{Field: "language", Message: "missing; name a language, such as french"}}
	}
	return spec, problems
}

// Compile reads the definition, looks up its phrase, and plans one task. A restart calls it again with the stored answer.
func Compile(source *compile.Source) func(plan.Tries) plan.Body {
	return func(plan.Tries) plan.Body {
		return source.ReadOwn(Kind, func(definition compile.Definition, subject string) plan.Body {
			spec, problems := parse(definition.Spec.Raw)
			if len(problems) > 0 {
				return problems.Outcome(subject)
			}
			return PhraseLookup.Read(spec.Language, func(phrase Phrase) plan.Body {
				return plan.Group{Nodes: []plan.Node{{
					Name:  "greet",
					About: fmt.Sprintf("prints %q", phrase.Text),
					Start: func(plan.Scope, plan.Tries) plan.Body { return taskRun(source, phrase) },
				}}}
			})
		})
	}
}

func taskRun(source *compile.Source, phrase Phrase) plan.Child {
	child := plan.Child{Kind: children.TaskRun, Build: func(attempt plan.Attempt) (plan.Object, error) {
		return &tektonv1.TaskRun{
			ObjectMeta: children.Meta(source, attempt, children.Metadata{}),
			Spec: tektonv1.TaskRunSpec{
				ServiceAccountName: source.Spec.ServiceAccountName,
				PodTemplate:        source.PodTemplate,
				TaskSpec: &tektonv1.TaskSpec{Steps: []tektonv1.Step{
					{Name: "greet", Image: "busybox", Command: []string{"echo"}, Args: []string{phrase.Text}},
				}},
			},
		}, nil
	}}
	return children.Inherit(source, child, children.Options{})
}

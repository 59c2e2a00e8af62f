package offline

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"k8s.io/apimachinery/pkg/runtime"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/compile/yamlpath"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

func (d Document) title() string { return strings.ToLower(d.Object.GetKind()) + "/" + d.name() }

func (d Document) isRun() bool {
	spec := d.root().at("spec")
	switch kind := d.Object.GetKind(); {
	case d.isTekton() && kind == tekton.CustomRunControllerName:
		return all.Kinds.Serves(spec.at("customRef").typeMeta()) || all.Kinds.Serves(spec.at("customSpec").typeMeta())
	default:
		return d.isTekton() && kind == tekton.PipelineRunControllerName
	}
}

// Contents lists the first few documents as they are written, so that a typo in a kind or a name shows.
func Contents(documents []Document) string {
	const most = 8
	var titles []string
	for _, d := range documents[:min(len(documents), most)] {
		titles = append(titles, fmt.Sprintf("%s %q (%s)", d.Object.GetKind(), d.name(), d.Object.GetAPIVersion()))
	}
	if len(documents) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(titles, ", "), len(documents)-most)
	}
	return strings.Join(titles, ", ")
}

// choose finds what to plan. A run wins over a definition, since it has the params.
func choose(documents []Document, name string) (Document, error) {
	var titles []string
	var runs, definitions []Document
	for _, d := range documents {
		isRun := d.isRun()
		if !isRun && !all.Kinds.Serves(d.typeMeta()) {
			continue
		}
		titles = append(titles, d.title())
		switch {
		case name != "" && name != d.name() && !strings.EqualFold(name, d.title()):
		case isRun:
			runs = append(runs, d)
		default:
			definitions = append(definitions, d)
		}
	}
	if len(runs) == 0 {
		runs = definitions
	}
	switch {
	case len(runs) == 1:
		return runs[0], nil
	case len(titles) == 0:
		return Document{}, fmt.Errorf("the files hold no Graph, Pipeline or run of one; add its file with -f, as they hold %s", Contents(documents))
	case len(runs) == 0:
		return Document{}, fmt.Errorf("%q is not in the files; %s", name, strict.Suggest(name, titles))
	case name != "":
		return Document{}, fmt.Errorf("%q is both at %s:%d and at %s:%d; write KIND/NAME, or leave a file out", name, runs[0].File, runs[0].Line, runs[1].File, runs[1].Line)
	default:
		return Document{}, fmt.Errorf("the files hold several things to plan; name one of: %s", strings.Join(titles, ", "))
	}
}

// sourceOf returns the run that a document is, or that would start it.
func sourceOf(d Document, l library, params []string) (*compile.Source, error) {
	source := &compile.Source{
		Compiler: compile.Version, Name: d.name(), Namespace: d.Object.GetNamespace(),
		Settings: config.Defaults(), Preview: &compile.Preview{AssumeInputs: !d.isRun()},
	}
	source.Spec.Params = slices.Clone(d.Params)
	spec := d.root().at("spec")
	if d.isRun() {
		if err := json.Unmarshal([]byte(spec.value.JSON()), &source.Spec); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", d.File, yamlpath.Line(d.Node, "spec"), err)
		}
	}
	definition, run := spec, &source.Spec
	switch kind := d.Object.GetKind(); {
	case kind == tekton.CustomRunControllerName && run.CustomRef != nil:
		definition = l.specOf(compile.DefinitionLookup(string(run.CustomRef.Kind)).Request(run.CustomRef.Name), d)
	case kind == tekton.CustomRunControllerName:
		definition = spec.at("customSpec").at("spec")
	case kind == tekton.PipelineRunControllerName:
		definition = spec.at("pipelineSpec")
		if !definition.isObject() {
			definition = l.specOf(compile.DefinitionLookup(compile.KindPipeline).Request(spec.at("pipelineRef").text("name")), d)
		}
		if !definition.isObject() {
			return nil, fmt.Errorf("the Pipeline of %s is not in the files, or differs between them; add its file with -f", d.title())
		}
		run.CustomSpec = asGraph(definition)
	case kind == compile.KindPipeline:
		run.CustomSpec = asGraph(definition)
	case d.Object.GetName() == "":
		run.CustomSpec = embedded(d.Object.GetAPIVersion(), kind, definition)
	default:
		run.CustomRef = &v1beta1.TaskRef{APIVersion: d.Object.GetAPIVersion(), Kind: v1beta1.TaskKind(kind), Name: d.name()}
	}
	for _, param := range params {
		if err := setParam(run, definition, param); err != nil {
			return nil, err
		}
	}
	return source, nil
}

func (l library) specOf(request plan.Request, referrer Document) fragment {
	if d, ok := l.find(request, referrer); ok {
		return d.root().at("spec")
	}
	return fragment{}
}

// asGraph reads a Pipeline as the Graph that it also is, so that its tasks are shown rather than one PipelineRun.
func asGraph(spec fragment) *v1beta1.EmbeddedCustomRunSpec {
	return embedded(v1alpha1.SchemeGroupVersion.String(), compile.KindGraph, spec)
}

func embedded(apiVersion, kind string, spec fragment) *v1beta1.EmbeddedCustomRunSpec {
	return &v1beta1.EmbeddedCustomRunSpec{
		TypeMeta: runtime.TypeMeta{APIVersion: apiVersion, Kind: kind},
		Spec:     runtime.RawExtension{Raw: []byte(spec.value.JSON())},
	}
}

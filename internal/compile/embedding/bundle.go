package embedding

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/agent/argument"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// BundleAnnotation has the definitions that a run names, on a run that was sent whole to another cluster. That cluster's Weft
// answers its look-ups from it. Unlike copying each into the spec, this keeps their meaning, and works for a recursion.
const BundleAnnotation = weft.GroupName + "/definitions"

// bundle has each compile.Definition by its kind and name.
type bundle map[string]json.RawMessage

func keyOf(request plan.Request) string {
	kind, _ := compile.SnapshotKind(request)
	return kind + "/" + request.Name
}

// Bundled returns the answer to a look-up that came with a run, or nil.
func Bundled(annotations map[string]string, request plan.Request) ([]byte, error) {
	encoded, sent := annotations[BundleAnnotation]
	if !sent {
		return nil, nil
	}
	found, err := argument.Decode[bundle]([]string{encoded})
	if err != nil {
		return nil, fmt.Errorf("the annotation %s cannot be read; remove it, as only Weft sets it", BundleAnnotation)
	}
	kind, _ := compile.SnapshotKind(request)
	// Anyone may write the annotation, so it answers only for what a run could embed anyway.
	if !slices.Contains([]string{compile.KindGraph, compile.KindTask, compile.KindPipeline, v1alpha1.KindKFPPipeline}, kind) {
		return nil, nil
	}
	return found[keyOf(request)], nil
}

// CanSendWhole reports whether a custom task is of a kind that another cluster's Weft can run for the hub.
func CanSendWhole(apiVersion, kind string) bool {
	return strings.HasPrefix(apiVersion, weft.GroupName+"/") && (kind == compile.KindGraph || kind == v1alpha1.KindKFPPipeline)
}

// WithBundle looks up all that a run names, at any depth, and continues with the value of BundleAnnotation.
func WithBundle(spec *v1beta1.CustomRunSpec, then func(annotation string) plan.Body) plan.Body {
	g := gatherer{found: bundle{}, then: then}
	if ref := spec.CustomRef; ref != nil {
		g.want(string(ref.Kind), ref.Name, false)
	} else {
		tree, _ := plan.Parse(string(spec.CustomSpec.Spec.Raw)) // the other cluster reports a bad spec
		g.walk(tree)
	}
	return g.next()
}

// gatherer is copied for each round of look-ups, since a replay may repeat one.
type gatherer struct {
	found  bundle
	wanted []plan.Request
	// asRuns lists the Pipelines that become PipelineRuns.
	asRuns   []plan.Request
	problems compile.Problems
	then     func(string) plan.Body
}

// want leaves out a name with a reference in it, which the other cluster looks up among its own objects.
func (g *gatherer) want(kind, name string, asRun bool) {
	request := compile.DefinitionLookup(kind).Request(name)
	if asRun {
		g.asRuns = append(slices.Clip(g.asRuns), request)
	}
	if _, has := g.found[keyOf(request)]; !has && name != "" && !strings.Contains(name, "$(") && !slices.Contains(g.wanted, request) {
		g.wanted = append(g.wanted, request)
	}
}

// walk takes the spec of a Graph or a Pipeline, which use the same field names.
func (g *gatherer) walk(spec plan.Value) {
	for _, task := range slices.Concat(spec.Fields["tasks"].Items, spec.Fields["finally"].Items) {
		ref, embedded := task.Fields["taskRef"].Fields, task.Fields["taskSpec"].Fields
		version, kind := ref["apiVersion"].Text+embedded["apiVersion"].Text, cmp.Or(ref["kind"].Text+embedded["kind"].Text, compile.KindTask)
		switch {
		case ref["resolver"].Text != "":
		case kind == compile.KindTask, CanSendWhole(version, kind):
			g.want(kind, ref["name"].Text, false)
			g.walk(embedded["spec"])
		case kind == compile.KindPipeline && strings.HasPrefix(version, tekton.GroupName+"/"):
			g.problems = append(g.problems, compile.Problem{Task: task.Fields["name"].Text, Field: "tasks", Message: "a Pipeline as a custom task cannot be sent to another cluster; use pipelineRef or pipelineSpec"})
		}
		graph := task.Fields["graphRef"].Fields
		g.want(cmp.Or(graph["kind"].Text, compile.KindGraph), graph["name"].Text, false)
		g.want(compile.KindPipeline, task.Fields["pipelineRef"].Fields["name"].Text, task.Fields["pipelineRef"].Kind == plan.Map)
		g.walk(task.Fields["graphSpec"])
		if pipeline, has := task.Fields["pipelineSpec"]; has {
			g.checkPipeline(pipeline)
			g.walk(pipeline)
		}
	}
}

// checkPipeline refuses a Pipeline whose Tasks the other cluster's Weft cannot embed for its Tekton.
func (g *gatherer) checkPipeline(tree plan.Value) {
	var spec tektonv1.PipelineSpec
	if json.Unmarshal([]byte(tree.JSON()), &spec) == nil {
		g.problems = append(slices.Clip(g.problems), CheckPipeline(&spec)...)
	}
}

func (g gatherer) next() plan.Body {
	if len(g.wanted) == 0 {
		return g.finish()
	}
	return plan.Lookup{Requests: g.wanted, Then: func(answers [][]byte) plan.Body {
		next := g
		next.found, next.wanted = maps.Clone(g.found), nil
		for i, request := range g.wanted {
			next.found[keyOf(request)] = answers[i] // a preview may have none
		}
		for i := range g.wanted {
			definition, _ := plan.Parse(string(answers[i]))
			next.walk(definition.Fields["spec"])
		}
		return next.next()
	}}
}

func (g gatherer) finish() plan.Body {
	// Kubernetes allows 256 KiB for all of an object's annotations.
	const mostBytes = 200 << 10
	for _, request := range g.asRuns {
		definition, _ := plan.Parse(string(g.found[keyOf(request)]))
		g.checkPipeline(definition.Fields["spec"])
	}
	if len(g.problems) > 0 {
		return g.problems.Outcome("the run for another cluster")
	}
	parts, err := argument.Encode(g.found)
	if encoded := strings.Join(parts, ""); err == nil && len(encoded) <= mostBytes {
		return g.then(encoded)
	}
	return plan.Fail(plan.ReasonLimitExceeded, "the definitions that it names take over %d KiB when compressed; send its parts as runs of their own", mostBytes>>10)
}

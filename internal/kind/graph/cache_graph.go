package graph

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"k8s.io/apimachinery/pkg/runtime"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/agentstep"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/core/expr"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// wholeGraph is what the cache must know of a nested graph, at any depth, beside what a fingerprint finds in it.
type wholeGraph struct {
	*evaluator
	seen map[*definition]bool
	// context has the value of each context variable that is read.
	context    plan.Fingerprint
	hasOutputs bool
	keyed      bool
	// unusable says why no entry can stand for it.
	unusable string
}

// cachedGraph lets one cache entry stand for a nested graph. It is fingerprinted as the CustomRun that would do the same work.
func (e *evaluator) cachedGraph(in inputs, call call, body plan.Body) plan.Body {
	w := &wholeGraph{evaluator: e, seen: map[*definition]bool{}, context: plan.Fingerprint{}, keyed: in.cache.ExplicitKey}
	w.addTask(e.task)
	run := &v1beta1.CustomRun{Spec: v1beta1.CustomRunSpec{ServiceAccountName: in.serviceAccount}}
	run.Annotations = map[string]string{weft.PodTemplateAnnotation: treeOf(in.podTemplate).JSON()}
	text, version := treeOf(e.task.GraphSpec).JSON(), v1alpha1.SchemeGroupVersion.String()
	switch ref := e.task.GraphRef; {
	case ref == nil:
		run.Spec.CustomSpec = &v1beta1.EmbeddedCustomRunSpec{TypeMeta: runtime.TypeMeta{APIVersion: version, Kind: compile.KindGraph}, Spec: runtime.RawExtension{Raw: []byte(text)}}
	case ref.Kind == compile.KindPipeline:
		run.Spec.CustomRef = &v1beta1.TaskRef{APIVersion: v1beta1.SchemeGroupVersion.String(), Kind: compile.KindPipeline, Name: ref.Name}
	default:
		run.Spec.CustomRef = &v1beta1.TaskRef{APIVersion: version, Kind: compile.KindGraph, Name: ref.Name}
	}
	// An embedded graph sees all of the outer params and workspaces. Only those that it may use count.
	uses := func(name string) bool {
		return e.task.GraphRef != nil || strings.Contains(text, name) || w.readsAllParams()
	}
	for _, name := range slices.DeleteFunc(sortedKeys(call.params), func(name string) bool { return !uses(name) }) {
		run.Spec.Params = append(run.Spec.Params, v1beta1.Param{Name: name, Value: *v1beta1.NewStructuredValues(call.params[name].String())})
	}
	in.workspaces = nil
	for _, name := range slices.DeleteFunc(sortedKeys(call.workspaces), func(name string) bool { return !uses(name) }) {
		in.workspaces = append(in.workspaces, call.workspaces[name])
		run.Spec.Workspaces = append(run.Spec.Workspaces, v1beta1.WorkspaceBinding(call.workspaces[name].WorkspaceBinding))
	}
	if !w.hasOutputs {
		return w.offer(in, run, agentstep.Store{}, body)
	}
	return agentstep.WithStore(e.source, e.artifactStore, e.resumeKey, func(store agentstep.Store) plan.Body { return w.offer(in, run, store, body) })
}

func (w *wholeGraph) offer(in inputs, run *v1beta1.CustomRun, store agentstep.Store, body plan.Body) plan.Body {
	cache, described := *in.cache, &fingerprint.WithFiles{Object: run, Parts: w.context, Store: store.URL}
	if cache.Unusable = w.unusable; w.hasOutputs {
		described.Parts[agentstep.StorePart] = fingerprint.Hash(store.URL)
		cache.Unusable = cmp.Or(w.unusable, (&agentstep.Task{Store: store, Outputs: make([]data.Output, 1)}).WhyNotCacheable(true))
	}
	if in.isRemote() {
		described.Object = &children.Remote{Object: run, Target: in.target}
	}
	reusable := plan.Reusable{IsGroup: true, Cache: &cache, Never: w.neverReuseReason(), Then: body}
	reusable.Reject = func(earlier plan.Outcome, facts plan.Facts) string {
		if why := w.rejectIfResultMissing(earlier); why != "" || !w.hasOutputs {
			return why
		}
		return agentstep.Archives{Store: store, Wanted: data.StoredIn(earlier.Results), ServiceAccount: in.serviceAccount, PodTemplate: in.podTemplate, Subject: w.name}.WhyGone(facts)
	}
	return fingerprint.Offer(w.source, plan.Child{Build: func(plan.Attempt) (plan.Object, error) { return described, nil }}, in.bindings(), reusable)
}

// addTask goes into the graph that a task runs.
func (w *wholeGraph) addTask(t *task) {
	def := t.nested
	if request, named := w.staticRequest(t); named && t.GraphRef != nil {
		def = w.library[request].graph
	}
	if def == nil {
		w.refuse(t.runsGraph(), t, "a graph that is known only when it starts")
		return
	}
	if w.seen[def] {
		return
	}
	w.seen[def] = true
	for _, r := range expr.ReferencesIn(treeOf(def.GraphSpec)) {
		// The others, such as the name of a TaskRun, do not count for a cached Task either.
		if name := strings.Join(r.Path[1:], "."); r.Part(0) == "context" && name != "graph.stopReason" && name != "graph.failures" {
			value, _ := w.lookupContext(name)
			w.context["context."+name] = fingerprint.Hash(value)
		}
	}
	for _, inner := range def.all {
		w.hasOutputs = w.hasOutputs || len(inner.Outputs) > 0
		w.refuse(inner.Approval != nil, inner, "an approval")
		w.refuse(inner.Reuse != "" || inner.Repeat != nil, inner, "repeat or reuse: never")
		w.refuse(inner.isCustom(), inner, "a custom task")
		w.refuse(inner.Resource != nil, inner, "a resource")
		w.refuse(inner.loopsOverClusters(), inner, "a loop over clusters")
		w.refuse(slices.ContainsFunc(inner.Outputs, func(output v1alpha1.Output) bool { return output.URL != "" }), inner, "an output with a url")
		w.refuse(!w.keyed && (inner.HTTP != nil || slices.ContainsFunc(inner.Inputs, func(input v1alpha1.Input) bool { return input.URL != "" })), inner, "a URL to read, and there is no cache.key")
		w.addTask(inner)
	}
}

func (w *wholeGraph) refuse(applies bool, t *task, what string) {
	if applies && w.unusable == "" {
		w.unusable = fmt.Sprintf("task %q has %s, so one entry cannot stand for the graph; set cache on its other tasks", t.Name, what)
	}
}

// readsAllParams is true if an expression uses params as a whole, as in params[item].
func (w *wholeGraph) readsAllParams() bool {
	for def := range w.seen {
		for _, program := range def.programs {
			if slices.ContainsFunc(program.Uses, func(use expr.Reference) bool { return use.Source == "params" }) {
				return true
			}
		}
	}
	return false
}

package offline

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/all"
	jobsmanager "weft.dev/weft/pkg/apis/jobsmanager/v1beta1"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// checker checks the Weft specs in one document.
type checker struct {
	Document
	library  library
	answer   func(plan.Request) []byte
	specs    int
	findings []finding
	// warnings are problems for only some of the values that a run may have.
	warnings []finding
}

// check returns a document's errors in the order of their lines.
func check(d Document, l library) []finding { return runChecks(d, l).findings }

func runChecks(d Document, l library) *checker {
	c := &checker{Document: d, library: l, answer: l.answerer(d)}
	root := d.root()
	switch spec, kind := root.at("spec"), d.Object.GetKind(); {
	case d.isTekton() && kind == compile.KindPipeline:
		c.search(spec, nil)
		c.checkResultUses(spec)
	case d.isTekton() && kind == tekton.PipelineRunControllerName:
		c.checkPipelineRun(root)
		c.search(spec.at("pipelineSpec"), claimsOf(spec, nil))
		c.checkResultUses(spec.at("pipelineSpec"))
	case d.isTekton() && kind == tekton.CustomRunControllerName:
		c.checkType(spec.at("customRef"))
		c.checkSpec(spec.at("customSpec"), passedBy(spec, nil))
	case d.Object.GroupVersionKind().Group == "argoproj.io" && strings.Contains(kind, "Workflow"):
		c.warn(root.at("kind"), "Weft does not run Argo's files; docs/migrate/from-argo.md says how to write this as a Graph")
	case d.typeMeta() == runConfigurationType:
		c.checkRunConfiguration(root)
	default:
		if all.Kinds.Of(d.typeMeta()).Check != nil {
			c.checkEnvelope(root)
		}
		c.checkSpec(root, compile.Outer{})
		c.checkFileParams(spec)
	}
	c.checkSpelling()
	slices.SortStableFunc(c.findings, func(a, b finding) int { return a.Line - b.Line })
	return c
}

func (c *checker) report(at fragment, format string, args ...any) {
	c.findings = append(c.findings, c.findingAt(at, format, args...))
}

func (c *checker) findingAt(at fragment, format string, args ...any) finding {
	line, field := c.locate(at.field)
	return finding{
		File: c.File, Line: line, Kind: c.Object.GetKind(), Name: c.name(),
		Task: at.task, Field: field, Message: fmt.Sprintf(format, args...),
	}
}

func (c *checker) reportProblems(within fragment, problems compile.Problems) {
	for _, problem := range problems {
		at := within
		if problem.Field != "" {
			at = within.at(problem.Field)
		}
		at.task = cmp.Or(problem.Task, at.task)
		c.report(at, "%s", problem.Message)
	}
}

// checkPipelineRun lets each kind check a PipelineRun that Weft would turn into one of its runs.
func (c *checker) checkPipelineRun(root fragment) {
	var run tektonv1.PipelineRun
	if json.Unmarshal([]byte(root.value.JSON()), &run) != nil {
		return // Tekton's webhook reports that
	}
	for _, d := range descriptors {
		if d.CLI.CheckPipelineRun == nil {
			continue
		}
		if problems, applies := d.CLI.CheckPipelineRun(&run); applies {
			c.specs++
			c.reportProblems(root, problems)
		}
	}
}

// checkFileParams checks the values that a file has for a run. It takes each alone, since flags may supply the others.
func (c *checker) checkFileParams(spec fragment) {
	if len(c.Params) == 0 || len(c.findings) > 0 {
		return
	}
	format, data := all.Kinds.Of(c.typeMeta()).CLI.Files, []byte(spec.value.JSON())
	for _, param := range c.Params {
		if err := format.CheckParam(data, param); err != nil {
			c.report(fragment{field: c.ParamsField + "." + param.Name}, "%v", err)
		}
	}
}

// checkEnvelope checks what the API server would, around the spec.
func (c *checker) checkEnvelope(root fragment) {
	var envelope struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta    `json:"metadata"`
		Spec     runtime.RawExtension `json:"spec"`
		Status   runtime.RawExtension `json:"status"`
	}
	problems := strict.Decode([]byte(root.value.JSON()), &envelope)
	c.reportProblems(root, problems)
	switch name, at := envelope.Metadata.Name, root.at("metadata").at("name"); {
	case len(problems) > 0:
	case c.name() == "":
		c.report(at, "missing; give it a name")
	case name != "" && len(validation.IsDNS1123Subdomain(name)) > 0:
		c.report(at, "%q is not an object's name; use lower-case letters, digits, '-' and '.'", name)
	}
}

// warn adds a warning once, although a Graph that is embedded in another is visited twice.
func (c *checker) warn(at fragment, format string, args ...any) {
	if warning := c.findingAt(at, format, args...); !slices.Contains(c.warnings, warning) {
		c.warnings = append(c.warnings, warning)
	}
}

// checkSpec checks what has an apiVersion, a kind and a spec, if the kind is Weft's.
func (c *checker) checkSpec(object fragment, outer compile.Outer) {
	c.checkType(object)
	checkKind := all.Kinds.Of(object.typeMeta()).Check
	if checkKind == nil {
		return
	}
	spec := object.at("spec")
	var data []byte
	if _, present := object.value.Fields["spec"]; present {
		data = []byte(spec.value.JSON())
	}
	c.specs++
	c.reportProblems(spec, checkKind(data, outer, c.answer))
	c.search(spec, nil)
	if object.text("kind") == compile.KindGraph {
		spec.visit(c.warnOfArgo)
		c.warnOfItemInSteps(spec, false)
	}
	if object.text("kind") == compile.KindPipeline {
		c.checkResultUses(spec)
	}
}

// search finds the custom tasks in a spec that has tasks, at any depth. claims names its workspaces that are known to be claims.
func (c *checker) search(spec fragment, claims []string) {
	if body := spec.at("pipelineSpec"); body.isObject() {
		c.search(body, nil)
		c.checkResultUses(body)
	}
	for _, task := range slices.Concat(spec.at("tasks").entries(), spec.at("finally").entries()) {
		task.task = task.text("name")
		c.checkType(task.at("taskRef"))
		c.checkSpec(task.at("taskSpec"), passedBy(task, claims))
		c.search(task.at("pipelineSpec"), claimsOf(task, claims))
		c.checkResultUses(task.at("pipelineSpec"))
		c.search(task.at("graphSpec"), nil)
	}
}

// passedBy returns the params and workspaces that a task or a CustomRun passes to an embedded spec. Tekton propagates nothing else into one.
func passedBy(caller fragment, claims []string) compile.Outer {
	matrix := caller.at("matrix")
	names := slices.Concat(caller.at("params").names(), matrix.at("params").names())
	for _, include := range matrix.at("include").entries() {
		names = append(names, include.at("params").names()...)
	}
	outer := compile.Outer{Params: map[string]tektonv1.ParamSpec{}, Workspaces: caller.at("workspaces").names(), Claims: claimsOf(caller, claims)}
	for _, name := range names {
		outer.Params[name] = tektonv1.ParamSpec{Name: name}
	}
	return outer
}

// checkType catches a typo in apiVersion or kind. The object would otherwise be skipped as another project's.
func (c *checker) checkType(object fragment) {
	written, version := object.typeMeta(), v1alpha1.SchemeGroupVersion.String()
	group, _, _ := strings.Cut(written.APIVersion, "/")
	meant, misspelt := all.Kinds.Meant(written)
	switch ours := strict.Closest(group, []string{weft.GroupName}) != ""; {
	case written.APIVersion != version && (ours || written.Kind == compile.KindGraph && (group == "" || group == tekton.GroupName)):
		c.report(object.at("apiVersion"), "is %q; write %s", written.APIVersion, version)
	case ours && !slices.Contains(weftKinds(), written.Kind):
		c.report(object.at("kind"), "unknown kind %q; %s", written.Kind, strict.Suggest(written.Kind, weftKinds()))
	case group == jobsmanager.SchemeGroupVersion.Group && !all.Kinds.Serves(written):
		c.report(object.at("kind"), "there is no %q in %s; write %s, in %s", written.Kind, written.APIVersion, jobsmanager.Kind, jobsmanager.SchemeGroupVersion)
	case misspelt && meant.Kind != written.Kind:
		c.report(object.at("kind"), "unknown kind %q; %s", written.Kind, strict.Suggest(written.Kind, []string{meant.Kind}))
	case misspelt:
		c.report(object.at("apiVersion"), "is %q; write %s", written.APIVersion, meant.APIVersion)
	}
}

func weftKinds() []string {
	scheme := runtime.NewScheme()
	_ = v1alpha1.AddToScheme(scheme) // it only registers types
	known := scheme.KnownTypes(v1alpha1.SchemeGroupVersion)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(known)), func(kind string) bool { return known[kind+"List"] == nil })
}

// claimsOf names the workspaces of a run or a task that are bound to a PersistentVolumeClaim, directly or through an outer workspace.
func claimsOf(object fragment, outer []string) []string {
	var claims []string
	for _, binding := range object.at("workspaces").entries() {
		name := binding.text("name")
		if binding.at("persistentVolumeClaim").isObject() || binding.at("volumeClaimTemplate").isObject() ||
			slices.Contains(outer, cmp.Or(binding.text("workspace"), name)) {
			claims = append(claims, name)
		}
	}
	return claims
}

package fingerprint

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
)

// survey follows the names in a child to what its pods read, and finds the claims that they mount.
type survey struct {
	plan.Description
	facts     plan.Facts
	namespace string
	// cache is set if the work is cached.
	cache *plan.Cache
	// remote is set for a child on another cluster, whose ConfigMaps cannot be read.
	remote bool
	// inFinally is set while the survey is inside a finally.
	inFinally bool
	// volumeClaims names the claims that are mounted as volumes, not as workspaces.
	volumeClaims []string
	// configMaps holds the keys that are read of each. The empty key stands for all.
	configMaps map[string][]string
	// open holds the named definitions around the present one, and followed counts all so far.
	open     []plan.Request
	followed int
}

// scope is what the references in one definition can stand for.
type scope struct {
	// params holds the text of each string param, and of each field of an object as NAME.FIELD.
	params map[string]string
	// workspaces holds those that are claims.
	workspaces map[string]plan.Mount
	account    string
	pods       []*pod.Template
	// pinnable is set in the child's own steps, whose images Weft can replace.
	pinnable bool
}

func (s *survey) child(object plan.Object) {
	switch run := object.(type) {
	case *children.Remote:
		s.remote = true
		s.child(run.Object)
	case *Container:
		s.child(&tektonv1.TaskRun{Spec: run.Pod})
	case *tektonv1.TaskRun:
		in := s.scopeOf(run.Spec.Params, run.Spec.Workspaces, run.Spec.ServiceAccountName, run.Spec.PodTemplate)
		if in.pinnable = run.Spec.TaskSpec != nil; in.pinnable {
			s.task(run.Spec.TaskSpec, in)
		} else {
			s.body(body{TaskRef: run.Spec.TaskRef}, in, in)
		}
	case *tektonv1.PipelineRun:
		in := s.pipelineScope(run)
		s.body(body{PipelineRef: run.Spec.PipelineRef, PipelineSpec: outlineOf(run.Spec.PipelineSpec)}, in, in)
	case *v1beta1.CustomRun:
		s.customRun(run)
	}
}

func (s *survey) pipelineScope(run *tektonv1.PipelineRun) scope {
	in := s.scopeOf(run.Spec.Params, run.Spec.Workspaces, run.Spec.TaskRunTemplate.ServiceAccountName, run.Spec.TaskRunTemplate.PodTemplate)
	for _, spec := range run.Spec.TaskRunSpecs {
		in = in.withPod(spec.PodTemplate)
	}
	return in
}

func (s *survey) scopeOf(params tektonv1.Params, bindings []tektonv1.WorkspaceBinding, account string, template *pod.Template) scope {
	in := scope{params: map[string]string{}, workspaces: map[string]plan.Mount{}, account: account}.withPod(template)
	for _, param := range params {
		in.set(param.Name, param.Value, scope{})
	}
	for _, binding := range bindings {
		s.configMapVolume(binding.ConfigMap, binding.Projected, in)
		if claim := binding.PersistentVolumeClaim; claim != nil {
			in.workspaces[binding.Name] = inside(plan.Mount{Claim: claim.ClaimName, ReadOnly: claim.ReadOnly}, in.text(binding.SubPath))
		}
	}
	return in
}

func (in scope) withPod(template *pod.Template) scope {
	if template != nil {
		in.pods = append(slices.Clip(in.pods), template)
	}
	return in
}

// set gives a param a value, whose references are to the params of from.
func (in scope) set(name string, value tektonv1.ParamValue, from scope) {
	in.params[name] = from.text(value.StringVal)
	for field, text := range value.ObjectVal {
		in.params[name+"."+field] = from.text(text)
	}
}

// withDefaults adds the declared params that were not passed.
func (in scope) withDefaults(declared []param) scope {
	if len(declared) > 0 {
		in.params = maps.Clone(in.params)
	}
	for _, param := range declared {
		if _, passed := in.params[param.Name]; !passed && param.Default != nil {
			in.set(param.Name, *param.Default, in)
		}
	}
	return in
}

var paramReference = regexp.MustCompile(`\$\((?:inputs\.)?params(?:\.([\w.-]+)|\[["']([^"']+)["']\])\)`)

// text replaces the references to params. Any other stays, such as one to a result.
func (in scope) text(template string) string {
	if !unresolved(template) {
		return template
	}
	return paramReference.ReplaceAllStringFunc(template, func(reference string) string {
		names := paramReference.FindStringSubmatch(reference)
		if value, known := in.params[names[1]+names[2]]; known {
			return value
		}
		return reference
	})
}

func unresolved(text string) bool { return strings.Contains(text, "$(") }

// inside gives a folder of a mount. Where only the pod will know a part of the path, it gives the folder above that.
func inside(mount plan.Mount, subPath string) plan.Mount {
	if known, _, cut := strings.Cut(subPath, "$("); cut {
		subPath, _ = path.Split(known)
	}
	mount.Path = strings.TrimPrefix(path.Join("/", mount.Path, subPath), "/")
	return mount
}

func (s *survey) mount(mount plan.Mount) {
	if !slices.Contains(s.Mounts, mount) {
		s.Mounts = append(s.Mounts, mount)
	}
	if s.inFinally && !mount.ReadOnly && !slices.Contains(s.Cleaned, mount) {
		s.Cleaned = append(s.Cleaned, mount)
	}
}

// unseen stands for a body that Weft cannot look into, and that may write to any of its workspaces.
func (s *survey) unseen(part string, in scope) {
	if part != "" {
		s.Fingerprint[part] = plan.Unknown
	}
	for _, mount := range in.workspaces {
		s.mount(mount)
	}
}

// ask makes a look-up, and reports whether it has an answer yet.
func ask[Request, Answer any](s *survey, lookup compile.Lookup[Request, Answer], request Request, after string) (answer Answer, stored plan.Request, known bool) {
	stored = lookup.Request(request)
	stored.After = after
	answer, err := lookup.Decode(s.facts.Answer(stored))
	return answer, stored, err == nil
}

// readLater notes a fact that the child reads for itself, and that may have changed by then.
func (s *survey) readLater(request plan.Request) {
	if s.cache != nil && !slices.Contains(s.Unpinned, request) {
		s.Unpinned = append(s.Unpinned, request)
	}
}

// follow adds a named definition to the fingerprint, and goes into it.
func follow[T any](s *survey, kind, name string, in scope, into func(*T)) {
	// Definitions that each name the next twice would otherwise take for ever.
	const mostFollowed = 2000
	part, request := fmt.Sprintf("%s of %s %.253s", partDefinition, kind, name), compile.SnapshotLookup(kind).Request(name)
	if slices.Contains(s.open, request) {
		return
	}
	if s.followed++; unresolved(name) || s.followed > mostFollowed {
		s.unseen(part, in)
		return
	}
	found, _, known := ask(s, compile.SnapshotLookup(kind), name, "")
	s.readLater(request)
	var spec T
	switch {
	case !known, len(found.Spec.Raw) == 0 && !found.Unreadable:
		s.unseen("", in)
	case found.Unreadable, json.Unmarshal(found.Spec.Raw, &spec) != nil:
		s.unseen(part, in)
	default:
		s.Fingerprint[part], s.open = Hash(json.RawMessage(found.Spec.Raw)), append(s.open, request)
		into(&spec)
		s.open = s.open[:len(s.open)-1]
	}
}

// finish asks for what was gathered, and puts the lists in an order that a replay repeats.
func (s *survey) finish() plan.Description {
	for _, name := range slices.Sorted(maps.Keys(s.configMaps)) {
		s.configMap(name, s.configMaps[name])
	}
	for _, mounts := range [][]plan.Mount{s.Mounts, s.Cleaned} {
		slices.SortFunc(mounts, func(a, b plan.Mount) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	}
	return s.Description
}

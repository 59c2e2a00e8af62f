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

// collector follows the names in a child to what its pods read, and finds the claims that they mount.
type collector struct {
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
	// stack holds the named definitions around the present one, and followed counts all so far.
	stack    []plan.Request
	followed int
}

// scope is what the references in one definition can stand for.
type scope struct {
	// params holds the text of each string param, and of each field of an object as NAME.FIELD.
	params map[string]string
	// workspaces holds those that are claims.
	workspaces     map[string]plan.Mount
	serviceAccount string
	pods           []*pod.Template
	// pinnable is set in the child's own steps, whose images Weft can replace.
	pinnable bool
}

func (s *collector) addChild(object plan.Object) {
	switch run := object.(type) {
	case *children.Remote:
		s.remote = true
		s.addChild(run.Object)
	case *Container:
		s.addChild(&tektonv1.TaskRun{Spec: run.Pod})
	case *tektonv1.TaskRun:
		in := s.scopeOf(run.Spec.Params, run.Spec.Workspaces, run.Spec.ServiceAccountName, run.Spec.PodTemplate)
		if in.pinnable = run.Spec.TaskSpec != nil; in.pinnable {
			s.addTask(run.Spec.TaskSpec, in)
		} else {
			s.addBody(body{TaskRef: run.Spec.TaskRef}, in, in)
		}
	case *tektonv1.PipelineRun:
		in := s.pipelineScope(run)
		s.addBody(body{PipelineRef: run.Spec.PipelineRef, PipelineSpec: outlineOf(run.Spec.PipelineSpec)}, in, in)
	case *v1beta1.CustomRun:
		s.addCustomRun(run)
	}
}

func (s *collector) pipelineScope(run *tektonv1.PipelineRun) scope {
	in := s.scopeOf(run.Spec.Params, run.Spec.Workspaces, run.Spec.TaskRunTemplate.ServiceAccountName, run.Spec.TaskRunTemplate.PodTemplate)
	for _, spec := range run.Spec.TaskRunSpecs {
		in = in.withPod(spec.PodTemplate)
	}
	return in
}

func (s *collector) scopeOf(params tektonv1.Params, bindings []tektonv1.WorkspaceBinding, serviceAccount string, template *pod.Template) scope {
	in := scope{params: map[string]string{}, workspaces: map[string]plan.Mount{}, serviceAccount: serviceAccount}.withPod(template)
	for _, param := range params {
		in.set(param.Name, param.Value, scope{})
	}
	for _, binding := range bindings {
		s.addConfigMapVolume(binding.ConfigMap, binding.Projected, in)
		if claim := binding.PersistentVolumeClaim; claim != nil {
			in.workspaces[binding.Name] = subMount(plan.Mount{Claim: claim.ClaimName, ReadOnly: claim.ReadOnly}, in.substitute(binding.SubPath))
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
	in.params[name] = from.substitute(value.StringVal)
	for field, text := range value.ObjectVal {
		in.params[name+"."+field] = from.substitute(text)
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

// substitute replaces the references to params. Any other stays, such as one to a result.
func (in scope) substitute(template string) string {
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

// subMount gives a folder of a mount. Where only the pod will know a part of the path, it gives the folder above that.
func subMount(mount plan.Mount, subPath string) plan.Mount {
	if known, _, cut := strings.Cut(subPath, "$("); cut {
		subPath, _ = path.Split(known)
	}
	mount.Path = strings.TrimPrefix(path.Join("/", mount.Path, subPath), "/")
	return mount
}

func (s *collector) addMount(mount plan.Mount) {
	if !slices.Contains(s.Mounts, mount) {
		s.Mounts = append(s.Mounts, mount)
	}
	if s.inFinally && !mount.ReadOnly && !slices.Contains(s.Cleaned, mount) {
		s.Cleaned = append(s.Cleaned, mount)
	}
}

// addOpaque stands for a body that Weft cannot look into, and that may write to any of its workspaces.
func (s *collector) addOpaque(part string, in scope) {
	if part != "" {
		s.Fingerprint[part] = plan.Unknown
	}
	for _, mount := range in.workspaces {
		s.addMount(mount)
	}
}

// lookUp makes a look-up, and reports whether it has an answer yet.
func lookUp[Request, Answer any](s *collector, lookup compile.Lookup[Request, Answer], request Request, after string) (answer Answer, stored plan.Request, known bool) {
	stored = lookup.Request(request)
	stored.After = after
	answer, err := lookup.Decode(s.facts.Answer(stored))
	return answer, stored, err == nil
}

// addUnpinned notes a fact that the child reads for itself, and that may have changed by then.
func (s *collector) addUnpinned(request plan.Request) {
	if s.cache != nil && !slices.Contains(s.Unpinned, request) {
		s.Unpinned = append(s.Unpinned, request)
	}
}

// follow adds a named definition to the fingerprint, and goes into it.
func follow[T any](s *collector, kind, name string, in scope, into func(*T)) {
	// Definitions that each name the next twice would otherwise take for ever.
	const mostFollowed = 2000
	part, request := fmt.Sprintf("%s of %s %.253s", partDefinition, kind, name), compile.SnapshotLookup(kind).Request(name)
	if slices.Contains(s.stack, request) {
		return
	}
	if s.followed++; unresolved(name) || s.followed > mostFollowed {
		s.addOpaque(part, in)
		return
	}
	found, _, known := lookUp(s, compile.SnapshotLookup(kind), name, "")
	s.addUnpinned(request)
	var spec T
	switch {
	case !known, len(found.Spec.Raw) == 0 && !found.Unreadable:
		s.addOpaque("", in)
	case found.Unreadable, json.Unmarshal(found.Spec.Raw, &spec) != nil:
		s.addOpaque(part, in)
	default:
		s.Fingerprint[part], s.stack = Hash(json.RawMessage(found.Spec.Raw)), append(s.stack, request)
		into(&spec)
		s.stack = s.stack[:len(s.stack)-1]
	}
}

// finish asks for what was gathered, and puts the lists in an order that a replay repeats.
func (s *collector) finish() plan.Description {
	for _, name := range slices.Sorted(maps.Keys(s.configMaps)) {
		s.addConfigMap(name, s.configMaps[name])
	}
	for _, mounts := range [][]plan.Mount{s.Mounts, s.Cleaned} {
		slices.SortFunc(mounts, func(a, b plan.Mount) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	}
	return s.Description
}

package fingerprint

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
)

// collector walks a child and the definitions that it names. It collects the images and ConfigMaps that the pods read,
// and the claims that they mount.
type collector struct {
	plan.Description
	facts     plan.Facts
	namespace string
	// cache is set if the work is cached.
	cache *plan.Cache
	// remote is set for a child on another cluster, whose ConfigMaps cannot be read.
	remote bool
	// inFinally is set while the walk is inside a finally.
	inFinally bool
	// volumeClaims names the claims that are mounted as volumes, not as workspaces.
	volumeClaims []string
	// configMaps contains the keys that are read from each ConfigMap. The empty key means all of them.
	configMaps map[string][]string
	// stack contains the named definitions that the walk is inside. followed counts all that it has entered.
	stack    []plan.Request
	followed int
}

func (c *collector) addChild(object plan.Object) {
	switch run := object.(type) {
	case *children.Remote:
		c.remote = true
		c.addChild(run.Object)
	case *WithFiles:
		c.Store = run.Store
		c.addChild(run.Object)
		if local, ok := run.Object.(*tektonv1.TaskRun); ok {
			written := slices.DeleteFunc(slices.Clone(local.Spec.Workspaces), func(w tektonv1.WorkspaceBinding) bool { return !slices.Contains(run.Written, w.Name) })
			c.addOpaque("", c.scopeOf(local.Spec.Params, written, "", nil))
		}
	case *Container:
		c.Store = run.Store
		c.addChild(&tektonv1.TaskRun{Spec: run.Pod})
	case *tektonv1.TaskRun:
		in := c.scopeOf(run.Spec.Params, run.Spec.Workspaces, run.Spec.ServiceAccountName, run.Spec.PodTemplate)
		in.pinnable = run.Spec.TaskSpec != nil
		if in.pinnable {
			c.addTask(run.Spec.TaskSpec, in)
		} else {
			c.addBody(body{TaskRef: run.Spec.TaskRef}, in, in)
		}
	case *tektonv1.PipelineRun:
		in := c.pipelineScope(run)
		c.addBody(body{PipelineRef: run.Spec.PipelineRef, PipelineSpec: outlineOf(run.Spec.PipelineSpec)}, in, in)
	case *v1beta1.CustomRun:
		c.addCustomRun(run)
	}
}

func (c *collector) pipelineScope(run *tektonv1.PipelineRun) scope {
	in := c.scopeOf(run.Spec.Params, run.Spec.Workspaces, run.Spec.TaskRunTemplate.ServiceAccountName, run.Spec.TaskRunTemplate.PodTemplate)
	for _, spec := range run.Spec.TaskRunSpecs {
		in = in.withPod(spec.PodTemplate)
	}
	return in
}

func (c *collector) scopeOf(params tektonv1.Params, bindings []tektonv1.WorkspaceBinding, serviceAccount string, template *pod.Template) scope {
	in := scope{params: map[string]string{}, workspaces: map[string]plan.Mount{}, serviceAccount: serviceAccount}.withPod(template)
	for _, param := range params {
		in.set(param.Name, param.Value, scope{})
	}
	for _, binding := range bindings {
		c.addConfigMapVolume(binding.ConfigMap, binding.Projected, in)
		if claim := binding.PersistentVolumeClaim; claim != nil {
			in.workspaces[binding.Name] = subMount(plan.Mount{Claim: claim.ClaimName, ReadOnly: claim.ReadOnly}, in.substitute(binding.SubPath))
		}
	}
	return in
}

// subMount returns a folder inside a mount. If a part of the path is only known in the pod, it returns the folder above that part.
func subMount(mount plan.Mount, subPath string) plan.Mount {
	if known, _, cut := strings.Cut(subPath, "$("); cut {
		subPath, _ = path.Split(known)
	}
	mount.Path = strings.TrimPrefix(path.Join("/", mount.Path, subPath), "/")
	return mount
}

func (c *collector) addMount(mount plan.Mount) {
	if !slices.Contains(c.Mounts, mount) {
		c.Mounts = append(c.Mounts, mount)
	}
	if c.inFinally && !mount.ReadOnly && !slices.Contains(c.Cleaned, mount) {
		c.Cleaned = append(c.Cleaned, mount)
	}
}

// addOpaque adds a body that Weft cannot look into, and that may write to any of its workspaces. part, if set, becomes Unknown.
func (c *collector) addOpaque(part string, in scope) {
	if part != "" {
		c.Fingerprint[part] = plan.Unknown
	}
	for _, mount := range in.workspaces {
		c.addMount(mount)
	}
}

// lookUp makes a look-up, and reports whether it has an answer yet.
func lookUp[Request, Answer any](c *collector, lookup compile.Lookup[Request, Answer], request Request, after string) (answer Answer, stored plan.Request, known bool) {
	stored = lookup.Request(request)
	stored.After = after
	answer, err := lookup.Decode(c.facts.Answer(stored))
	return answer, stored, err == nil
}

// addUnpinned notes a request whose subject the child reads again for itself, by when it may have changed.
func (c *collector) addUnpinned(request plan.Request) {
	if c.cache != nil && !slices.Contains(c.Unpinned, request) {
		c.Unpinned = append(c.Unpinned, request)
	}
}

// follow adds a named definition to the fingerprint, and goes into it.
func follow[T any](c *collector, kind, name string, in scope, into func(*T)) {
	// Without a limit, a chain of definitions that each name the next twice would take exponential time.
	const mostFollowed = 2000
	part, request := fmt.Sprintf("%s of %s %.253s", partDefinition, kind, name), compile.SnapshotLookup(kind).Request(name)
	if slices.Contains(c.stack, request) {
		return
	}
	c.followed++
	if unresolved(name) || c.followed > mostFollowed {
		c.addOpaque(part, in)
		return
	}
	found, _, known := lookUp(c, compile.SnapshotLookup(kind), name, "")
	c.addUnpinned(request)
	var spec T
	switch {
	case !known, len(found.Spec.Raw) == 0 && !found.Unreadable:
		c.addOpaque("", in)
	case found.Unreadable, json.Unmarshal(found.Spec.Raw, &spec) != nil:
		c.addOpaque(part, in)
	default:
		c.Fingerprint[part], c.stack = Hash(json.RawMessage(found.Spec.Raw)), append(c.stack, request)
		into(&spec)
		c.stack = c.stack[:len(c.stack)-1]
	}
}

// finish looks up the collected ConfigMaps, and sorts the mounts so that a replay gets the same description.
func (c *collector) finish() plan.Description {
	for _, name := range slices.Sorted(maps.Keys(c.configMaps)) {
		c.addConfigMap(name, c.configMaps[name])
	}
	for _, mounts := range [][]plan.Mount{c.Mounts, c.Cleaned} {
		slices.SortFunc(mounts, func(a, b plan.Mount) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	}
	return c.Description
}

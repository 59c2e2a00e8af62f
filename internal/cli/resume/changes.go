package resume

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/offline"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/kind/all"
	"weft.dev/weft/internal/run/resolve"
	"weft.dev/weft/pkg/apis/weft"
)

// changes are what the flags make different in a resume.
type changes struct {
	ignored, rerun []string
	params         v1beta1.Params
	edited         *editedSpec
}

func changesOf(ctx context.Context, env *command.Env, t runtree.Target, parent *tektonv1.PipelineRun, options Options) (c changes, err error) {
	c.ignored, c.rerun = options.IgnoreChanges, options.Rerun
	if len(c.rerun) > 0 {
		if err := checkPaths(ctx, t, c.rerun); err != nil {
			return c, fmt.Errorf("--rerun: %w", err)
		}
	}
	if options.File != "" {
		if parent != nil {
			return c, fmt.Errorf("--filename cannot change PipelineRun %q; give a new one the annotation %s: %[1]s", parent.Name, weft.ResumeFromAnnotation)
		}
		if c.edited, err = readEditedSpec(env, t.Run, options.File); err != nil {
			return c, err
		}
		// A -p may be for a param that the edit adds.
		t.Run = t.Run.DeepCopy()
		t.Run.Spec = c.edited.applyTo(t.Run.Spec)
	}
	if len(options.Params) > 0 {
		c.params, err = parseParams(ctx, t, parent, options.Params)
	}
	if err == nil && c.edited != nil {
		err = checkCopy(ctx, t, c)
	}
	return c, err
}

// checkPaths refuses a path that names no node, since with a typo the old success would be kept.
func checkPaths(ctx context.Context, t runtree.Target, paths []string) error {
	root, err := t.Read(ctx, t.Run)
	if err != nil {
		return err
	}
	known := map[string]bool{}
	for n := range root.All {
		known[n.FullPath], known[engine.TaskOf(n.FullPath)] = true, true
	}
	delete(known, "")
	for _, path := range paths {
		if !known[path] {
			return fmt.Errorf("run %q has no node %q; %s", t.Run.Name, path, strict.Suggest(path, slices.Sorted(maps.Keys(known))))
		}
	}
	return nil
}

// parseParams gives each -p the type that the run's own value has, or that its definition declares.
func parseParams(ctx context.Context, t runtree.Target, parent *tektonv1.PipelineRun, flags []string) (params v1beta1.Params, _ error) {
	types, closed, err := paramTypes(ctx, t, parent)
	if err != nil {
		return nil, err
	}
	for _, flag := range flags {
		name, text, ok := strings.Cut(flag, "=")
		if !ok || name == "" {
			return nil, fmt.Errorf("--param %q: write NAME=VALUE", flag)
		}
		if _, known := types[name]; !known && closed {
			return nil, fmt.Errorf("--param %q is not declared; %s", name, strict.Suggest(name, slices.Sorted(maps.Keys(types))))
		}
		value, err := offline.ParseParam(text, nil, v1beta1.ParamValue{Type: v1beta1.ParamType(types[name])})
		if err != nil {
			return nil, fmt.Errorf("--param %q: %w", name, err)
		}
		var param v1beta1.Param
		param.ConvertFrom(ctx, tektonv1.Param{Name: name, Value: value})
		params = changes{params: v1beta1.Params{param}}.applyTo(params)
	}
	return params, nil
}

// ParamNames lists, in order, the params that a resume can change.
func ParamNames(ctx context.Context, t runtree.Target) ([]string, error) {
	_, parent, err := ownerOf(ctx, t)
	if err != nil {
		return nil, err
	}
	types, _, err := paramTypes(ctx, t, parent)
	return slices.Sorted(maps.Keys(types)), err
}

// paramTypes lists the params of what starts again. closed is set if no other has any effect.
func paramTypes(ctx context.Context, t runtree.Target, parent *tektonv1.PipelineRun) (types map[string]tektonv1.ParamType, closed bool, _ error) {
	var declared struct {
		Params tektonv1.ParamSpecs `json:"params"`
	}
	given, descriptor, types := children.Params(t.Run.Spec.Params), all.Kinds.Of(compile.TypeOf(&t.Run.Spec)), map[string]tektonv1.ParamType{}
	if parent != nil {
		if given = parent.Spec.Params; parent.Status.PipelineSpec != nil {
			declared.Params, closed = parent.Status.PipelineSpec.Params, true
		}
	} else if spec, err := specOf(ctx, t); err != nil {
		return nil, false, err
	} else if closed = !descriptor.CLI.AnyParam; descriptor.CLI.Inputs != nil {
		for _, name := range descriptor.CLI.Inputs(spec) {
			types[name] = tektonv1.ParamTypeString
		}
	} else {
		_ = json.Unmarshal(spec, &declared) // the run reports a spec that is invalid
	}
	for _, param := range declared.Params {
		param.SetDefaults(ctx)
		types[param.Name] = param.Type
	}
	for _, param := range given {
		if _, isDeclared := types[param.Name]; !isDeclared {
			types[param.Name] = param.Value.Type
		}
	}
	return types, closed, nil
}

// specOf returns the definition as the resume will find it.
func specOf(ctx context.Context, t runtree.Target) ([]byte, error) {
	ref := t.Run.Spec.CustomRef
	if ref == nil {
		return t.Run.Spec.CustomSpec.Spec.Raw, nil
	}
	resolver := resolve.Resolver{Dynamic: t.Dynamic, Handlers: all.Kinds.Handlers, Settings: config.Defaults, AsUser: true}
	lookup := compile.DefinitionLookup(string(ref.Kind))
	answer, err := resolver.Answer(ctx, t.Run, lookup.Request(ref.Name))
	if err != nil {
		return nil, fmt.Errorf("reading %s %q: %w", ref.Kind, ref.Name, err)
	}
	definition, err := lookup.Decode(answer)
	return definition.Spec.Raw, err
}

func (c changes) applyTo(old v1beta1.Params) v1beta1.Params {
	replaced := c.params.ExtractNames()
	return append(slices.DeleteFunc(slices.Clone(old), func(param v1beta1.Param) bool { return replaced.Has(param.Name) }), c.params...)
}

// setParams changes a CustomRun or a PipelineRun, which write their params alike. The others stay exactly as they are written.
func (c changes) setParams(run *unstructured.Unstructured) error {
	if len(c.params) == 0 {
		return nil
	}
	var added []any
	text, err := json.Marshal(c.params)
	if err == nil {
		err = json.Unmarshal(text, &added)
	}
	if err != nil {
		return err
	}
	old, _, _ := unstructured.NestedSlice(run.Object, "spec", "params")
	kept := slices.DeleteFunc(old, func(param any) bool {
		name, _ := param.(map[string]any)["name"].(string)
		return c.params.ExtractNames().Has(name)
	})
	return unstructured.SetNestedSlice(run.Object, append(kept, added...), "spec", "params")
}

package launcher

import (
	"fmt"
	"hash/fnv"
	"maps"
	"slices"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/core/plan"
)

// Inputs are a task's inputs, with every spilled value read back.
type Inputs struct {
	Parameters map[string]plan.Value
	Artifacts  map[string][]protocol.Artifact
}

// ReadInputs replaces spill markers with their values. If fetch is not nil, it is called
// with the URI of each before its file is read.
func (p Pod) ReadInputs(given protocol.Inputs, fetch func(uri string) error) (Inputs, error) {
	reader := spillReader{pod: p, fetch: fetch}
	inputs := Inputs{Parameters: map[string]plan.Value{}, Artifacts: map[string][]protocol.Artifact{}}
	for _, name := range slices.Sorted(maps.Keys(given.Parameters)) {
		value, err := reader.parameter(given.Parameters[name], given.Types[name])
		if err != nil {
			return Inputs{}, fmt.Errorf("input parameter %q: %w", name, err)
		}
		if !kfpvalue.IsNull(value) {
			inputs.Parameters[name] = value
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given.Artifacts)) {
		artifacts, err := reader.channel(given.Artifacts[name])
		if err != nil {
			return Inputs{}, fmt.Errorf("input artifact %q: %w", name, err)
		}
		inputs.Artifacts[name] = artifacts
	}
	inputs.disambiguateNames()
	return inputs, nil
}

// disambiguateNames appends a hash of the URI to artifacts that share a name, such as those collected from a loop. On Kubeflow
// names are unique, so a program may save each input under its name. Equal names would overwrite each other.
func (in Inputs) disambiguateNames() {
	uriOf, shared := map[string]string{}, map[string]bool{}
	for _, artifacts := range in.Artifacts {
		for _, artifact := range artifacts {
			if uri, seen := uriOf[artifact.Name]; seen && uri != artifact.URI {
				shared[artifact.Name] = true
			}
			uriOf[artifact.Name] = artifact.URI
		}
	}
	for _, artifacts := range in.Artifacts {
		for i, artifact := range artifacts {
			if shared[artifact.Name] {
				hash := fnv.New64a()
				hash.Write([]byte(artifact.URI))
				artifacts[i].Name = fmt.Sprintf("%s-%016x", artifact.Name, hash.Sum64())
			}
		}
	}
}

type spillReader struct {
	pod   Pod
	fetch func(uri string) error
}

func (r spillReader) parameter(v plan.Value, declared kfpvalue.Type) (plan.Value, error) {
	if !protocol.ContainsSpilled(v) {
		return v, nil
	}
	v, err := r.restore(v)
	if err != nil {
		return plan.Value{}, err
	}
	return convert(v, declared)
}

func (r spillReader) channel(channel plan.Value) ([]protocol.Artifact, error) {
	restored, err := r.restore(channel)
	if err != nil {
		return nil, err
	}
	var items []plan.Value
	for _, item := range restored.Items {
		if item.Kind == plan.List {
			items = append(items, item.Items...)
		} else {
			items = append(items, item)
		}
	}
	return protocol.ArtifactsOf(plan.ListOf(items))
}

func (r spillReader) restore(v plan.Value) (plan.Value, error) {
	var err error
	switch {
	case protocol.IsSpilled(v):
		return r.read(protocol.SpilledURI(v))
	case v.Kind == plan.List:
		v.Items = slices.Clone(v.Items)
		for i, item := range v.Items {
			if v.Items[i], err = r.restore(item); err != nil {
				return plan.Value{}, err
			}
		}
	case v.Kind == plan.Map:
		v.Fields = maps.Clone(v.Fields)
		for key, field := range v.Fields {
			if v.Fields[key], err = r.restore(field); err != nil {
				return plan.Value{}, err
			}
		}
	}
	return v, nil
}

func (r spillReader) read(uri string) (plan.Value, error) {
	if r.fetch != nil {
		if err := r.fetch(uri); err != nil {
			return plan.Value{}, err
		}
	}
	var value plan.Value
	if err := readJSON(r.pod.Path(uri), &value); err != nil {
		return plan.Value{}, fmt.Errorf("its value was too large for a result, and cannot be read from artifact storage: %w", err)
	}
	return value, nil
}

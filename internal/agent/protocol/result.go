package protocol

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"weft.dev/weft/internal/core/plan"
)

// DefaultInlineLimit suits a pod of up to seven containers, init containers included.
const DefaultInlineLimit = 1500

// InlineLimitFor is the most that a termination message can carry from a pod of so many containers.
// The kubelet shares 12 KiB among them, and Tekton takes some of each share.
func InlineLimitFor(containers int) int {
	const podBytes, containerBytes, bookkeeping = 12 << 10, 4 << 10, 250
	return min(podBytes/containers, containerBytes) - bookkeeping
}

// Result is a task's outputs. A parameter and an artifact may have the same name.
type Result struct {
	// Base is the attempt's own folder.
	Base       string
	Parameters map[string]plan.Value
	// Artifacts are lists of Artifact values, or of one spill marker.
	Artifacts map[string]plan.Value
}

// envelope is the text of the TaskRun's result. A declared output that it leaves out was spilled,
// to a URI that follows from Base and the name, so any number of outputs fits.
type envelope struct {
	Error      string                `json:"error,omitempty"`
	Base       string                `json:"base,omitempty"`
	Parameters map[string]plan.Value `json:"parameters,omitempty"`
	// Artifacts holds null for a channel that was spilled whole. Leaving a channel out means the same
	// for a list, and otherwise that the artifact is as planned and only its metadata was spilled.
	Artifacts map[string][]entry `json:"artifacts,omitempty"`
}

// entry is how an artifact differs from the planned one.
type entry struct {
	Name     string                `json:"name,omitempty"`
	URI      string                `json:"uri,omitempty"`
	Metadata map[string]plan.Value `json:"metadata,omitempty"`
	// Spilled says that the metadata was.
	Spilled bool `json:"spilled,omitempty"`
}

// ParseResult reads the result of a TaskRun that succeeded. It has every declared output.
func ParseResult(text string, declared Outputs) (Result, error) {
	var e envelope
	if err := json.Unmarshal([]byte(text), &e); err != nil {
		return Result{}, fmt.Errorf("the launcher's result is not JSON: %w", err)
	}
	if e.Error != "" {
		return Result{}, errors.New(e.Error)
	}
	if e.Base == "" {
		return Result{}, errors.New("the launcher's result does not say where the outputs are")
	}
	if e.holdsMarker() {
		return Result{}, fmt.Errorf("the result holds the key %q, which the launcher never writes there", spillKey)
	}
	result := Result{Base: e.Base, Parameters: map[string]plan.Value{}, Artifacts: map[string]plan.Value{}}
	for name := range declared.Parameters {
		value, inline := e.Parameters[name]
		if !inline {
			value = Spilled(spillURI(e.Base, "parameter", name))
		}
		result.Parameters[name] = value
	}
	for name, channel := range declared.Artifacts {
		result.Artifacts[name] = e.channel(name, channel)
	}
	return result, nil
}

// holdsMarker reports whether a program's data looks like a spill marker. Such data must be spilled,
// or a consumer would read the file that it names. What is read from a spill is not searched again.
func (e envelope) holdsMarker() bool {
	for _, value := range e.Parameters {
		if HoldsSpilled(value) {
			return true
		}
	}
	for _, entries := range e.Artifacts {
		if slices.ContainsFunc(entries, func(item entry) bool { return HoldsSpilled(plan.MapOf(item.Metadata)) }) {
			return true
		}
	}
	return false
}

func (e envelope) channel(name string, declared Channel) plan.Value {
	entries, listed := e.Artifacts[name]
	if !listed && !declared.IsList {
		entries = []entry{{Spilled: true}}
	}
	if entries == nil {
		return plan.ListOf([]plan.Value{Spilled(spillURI(e.Base, "artifacts", name))})
	}
	artifacts := make([]Artifact, len(entries))
	for i, item := range entries {
		artifacts[i] = Artifact{
			Name: cmp.Or(item.Name, name), URI: cmp.Or(item.URI, Join(e.Base, name)), Type: declared.Type, Metadata: item.Metadata,
		}
		if item.Spilled {
			artifacts[i].Metadata = Spilled(metadataURI(e.Base, name, i)).Fields
		}
	}
	return ChannelOf(artifacts)
}

// Failure is why the launcher or a transfer failed, from the result of a TaskRun that failed.
// It is empty if there is no result, as when the user's program failed by itself.
func Failure(text string) string {
	var e envelope
	if json.Unmarshal([]byte(text), &e) != nil {
		return ""
	}
	return e.Error
}

// FailureResult is the result that reports err, cut to fit the pod of any task.
func FailureResult(err error) string {
	const limit = 900
	message := []rune(err.Error())
	message = message[:min(len(message), limit)]
	for {
		if text := compact(envelope{Error: string(message)}); storedSize(text) <= limit {
			return text
		}
		message = message[:len(message)*9/10]
	}
}

// Packed is a task's outputs, divided between the TaskRun's result and artifact storage.
type Packed struct {
	Result string
	// Spills are the values to keep as JSON, by URI.
	Spills map[string]plan.Value
}

// Pack puts as many outputs in the result as the limit allows. Parameters come first, smallest first,
// since conditions and loops need them in the controller; then URIs; then metadata.
func (in Instruction) Pack(parameters map[string]plan.Value, artifacts map[string][]Artifact) (Packed, error) {
	p := packer{
		envelope: envelope{Base: in.Base(), Parameters: map[string]plan.Value{}, Artifacts: map[string][]entry{}},
		limit:    cmp.Or(in.InlineLimit, DefaultInlineLimit),
		spills:   map[string]plan.Value{},
	}
	for name, list := range artifacts {
		if !in.Outputs.Artifacts[name].IsList && !p.asPlanned(name, list) {
			p.Artifacts[name] = nil
		}
	}
	if !p.fits() {
		return Packed{}, fmt.Errorf("the location of the outputs does not fit in a result of %d bytes; "+
			"shorten the pipeline root, or raise kfp-inline-bytes", p.limit)
	}
	for _, name := range smallestFirst(parameters, plan.Value.Size) {
		if !tryEntry(&p, p.Parameters, name, parameters[name]) {
			p.spills[spillURI(p.Base, "parameter", name)] = parameters[name]
		}
	}
	var located []string
	for _, name := range smallestFirst(artifacts, func(list []Artifact) int { return ChannelOf(list).Size() }) {
		implied := !in.Outputs.Artifacts[name].IsList && p.asPlanned(name, artifacts[name])
		if implied || tryEntry(&p, p.Artifacts, name, p.entries(name, artifacts[name], false)) {
			located = append(located, name)
		} else {
			p.spills[spillURI(p.Base, "artifacts", name)] = ChannelOf(artifacts[name])
		}
	}
	for _, name := range located {
		if !tryEntry(&p, p.Artifacts, name, p.entries(name, artifacts[name], true)) {
			for i, artifact := range artifacts[name] {
				p.spills[metadataURI(p.Base, name, i)] = plan.MapOf(artifact.Metadata)
			}
		}
	}
	return Packed{Result: compact(p.envelope), Spills: p.spills}, nil
}

type packer struct {
	envelope
	limit  int
	spills map[string]plan.Value
}

func (p *packer) fits() bool { return storedSize(compact(p.envelope)) <= p.limit }

func (p *packer) asPlanned(name string, list []Artifact) bool {
	return len(list) == 1 && list[0].Name == name && list[0].URI == Join(p.Base, name)
}

func (p *packer) entries(name string, list []Artifact, withMetadata bool) []entry {
	entries := make([]entry, len(list))
	for i, artifact := range list {
		if artifact.Name != name {
			entries[i].Name = artifact.Name
		}
		if artifact.URI != Join(p.Base, name) {
			entries[i].URI = artifact.URI
		}
		if withMetadata {
			entries[i].Metadata = artifact.Metadata
		} else {
			entries[i].Spilled = len(artifact.Metadata) > 0
		}
	}
	return entries
}

// tryEntry sets an entry in one of the envelope's maps, and takes it back if the result cannot carry it.
func tryEntry[V any](p *packer, entries map[string]V, name string, value V) bool {
	before, had := entries[name]
	entries[name] = value
	if p.fits() && !p.holdsMarker() {
		return true
	}
	if had {
		entries[name] = before
	} else {
		delete(entries, name)
	}
	return false
}

func smallestFirst[V any](values map[string]V, size func(V) int) []string {
	return slices.SortedFunc(maps.Keys(values), func(a, b string) int {
		return cmp.Or(cmp.Compare(size(values[a]), size(values[b])), cmp.Compare(a, b))
	})
}

func spillURI(base, kind, name string) string {
	return Join(base, ".spilled", kind+"-"+url.PathEscape(name)+".json")
}

func metadataURI(base, name string, index int) string {
	return spillURI(base, fmt.Sprint("metadata-", index), name)
}

func compact(e envelope) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(e); err != nil {
		panic(err) // an envelope holds only strings and JSON values
	}
	return strings.TrimSuffix(out.String(), "\n")
}

// storedSize is the size of a result in a termination message, where Tekton quotes it as a JSON string.
func storedSize(text string) int {
	quoted, _ := json.Marshal(text) // a string always marshals
	return len(quoted)
}

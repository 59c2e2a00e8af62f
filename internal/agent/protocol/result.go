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
	Base string
	// Files counts those that were stored under Base. It is nil if the launcher did not count them.
	Files      *int
	Parameters map[string]plan.Value
	// Artifacts are lists of Artifact values, or of one spill marker.
	Artifacts map[string]plan.Value
}

// envelope is the JSON in the TaskRun's result. A declared output that is missing from it was spilled to a URI derived from Base
// and the output's name. A spilled output thus takes no space, and a task can have any number of outputs.
type envelope struct {
	Error      string                `json:"error,omitempty"`
	Base       string                `json:"base,omitempty"`
	Files      *int                  `json:"files,omitempty"`
	Parameters map[string]plan.Value `json:"parameters,omitempty"`
	// Artifacts has null for a channel that was spilled whole. A missing entry means the same for an output that is a list. For
	// any other output, it means that the artifact has its planned name and URI, and only its metadata was spilled.
	Artifacts map[string][]entry `json:"artifacts,omitempty"`
}

// entry has the fields in which an artifact differs from the planned one.
type entry struct {
	Name     string                `json:"name,omitempty"`
	URI      string                `json:"uri,omitempty"`
	Metadata map[string]plan.Value `json:"metadata,omitempty"`
	// Spilled is set if the metadata was spilled.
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
	if e.containsMarker() {
		return Result{}, fmt.Errorf("the result holds the key %q, which the launcher never writes there", spillKey)
	}
	result := Result{Base: e.Base, Files: e.Files, Parameters: map[string]plan.Value{}, Artifacts: map[string]plan.Value{}}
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

// AddLinked puts the values that came over the link in place of their spill markers. results are all of the TaskRun's.
func (r Result) AddLinked(results map[string]plan.Value) error {
	for _, outputs := range []map[string]plan.Value{r.Parameters, r.Artifacts} {
		for _, name := range slices.Sorted(maps.Keys(outputs)) {
			value, linked := results[LinkedResult(name)]
			if !linked {
				continue
			}
			if ContainsSpilled(value) {
				return fmt.Errorf("output %q contains the key %q, which the launcher never sends", name, spillKey)
			}
			if _, isArtifact := r.Artifacts[name]; isArtifact {
				artifacts, err := ArtifactsOf(value)
				if err != nil {
					return fmt.Errorf("output %q: %w", name, err)
				}
				value = ChannelOf(artifacts)
			}
			outputs[name] = value
		}
	}
	return nil
}

// containsMarker reports whether a program's data looks like a spill marker. Such data must itself be spilled, or a consumer would
// read whatever file it names. That is safe because a value read from a spill is not searched for markers again.
func (e envelope) containsMarker() bool {
	for _, value := range e.Parameters {
		if ContainsSpilled(value) {
			return true
		}
	}
	for _, entries := range e.Artifacts {
		if slices.ContainsFunc(entries, func(item entry) bool { return ContainsSpilled(plan.MapOf(item.Metadata)) }) {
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

// Failure returns the error that the launcher or a transfer step wrote to the result of a failed TaskRun. It is empty if there is
// none, as when the user's program exited with an error.
func Failure(text string) string {
	var e envelope
	if json.Unmarshal([]byte(text), &e) != nil {
		return ""
	}
	return e.Error
}

// FailureResult returns a result that reports err, truncated to fit the termination message of any task's pod.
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
		panic(err) // an envelope contains only strings and JSON values
	}
	return strings.TrimSuffix(out.String(), "\n")
}

// storedSize is the size of a result in a termination message, where Tekton quotes it as a JSON string.
func storedSize(text string) int {
	quoted, _ := json.Marshal(text) // a string always marshals
	return len(quoted)
}

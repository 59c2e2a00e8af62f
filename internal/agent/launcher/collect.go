package launcher

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/core/plan"
)

// executorOutput is KFP's ExecutorOutput message, which a program may write to the output file.
type executorOutput struct {
	ParameterValues map[string]plan.Value `json:"parameterValues"`
	// Protobuf's JSON has two spellings.
	ParameterValuesSnake map[string]plan.Value `json:"parameter_values"`
	Artifacts            map[string]struct {
		Artifacts []reportedArtifact `json:"artifacts"`
	} `json:"artifacts"`
}

type reportedArtifact struct {
	Name     string                `json:"name"`
	URI      string                `json:"uri"`
	Metadata map[string]plan.Value `json:"metadata"`
	// Protobuf's JSON has two spellings. The SDK writes the first.
	CustomPath      string `json:"custom_path"`
	CustomPathCamel string `json:"customPath"`
}

// collect reads the declared outputs of a program that succeeded.
func (t *task) collect() (outputs, error) {
	reported, err := readExecutorOutput(t.outputFile())
	if err != nil {
		return outputs{}, fmt.Errorf("reading the executor output file: %w", err)
	}
	collected := outputs{parameters: map[string]plan.Value{}, artifacts: map[string][]protocol.Artifact{}}
	for _, name := range slices.Sorted(maps.Keys(t.Outputs.Parameters)) {
		if collected.parameters[name], err = t.collectParameter(name, reported); err != nil {
			return outputs{}, fmt.Errorf("output parameter %q: %w", name, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.Outputs.Artifacts)) {
		if collected.artifacts[name], err = t.collectArtifacts(name, reported.Artifacts[name].Artifacts); err != nil {
			return outputs{}, fmt.Errorf("output artifact %q: %w", name, err)
		}
	}
	return collected, t.storeCustomPaths(reported, collected)
}

func (t *task) collectParameter(name string, reported executorOutput) (plan.Value, error) {
	declared := t.Outputs.Parameters[name]
	if value, found := reported.ParameterValues[name]; found && !kfpvalue.IsNull(value) {
		if value.Kind == plan.String {
			return parseAs(value.Text, declared)
		}
		return convert(value, declared)
	}
	text, err := os.ReadFile(t.parameterFile(name))
	if errors.Is(err, fs.ErrNotExist) {
		return plan.Value{}, fmt.Errorf("the program neither returned it nor wrote %s", t.parameterFile(name))
	}
	if err != nil {
		return plan.Value{}, err
	}
	return parseAs(string(text), declared)
}

func (t *task) collectArtifacts(name string, reported []reportedArtifact) ([]protocol.Artifact, error) {
	planned, isList := t.plannedArtifact(name), t.Outputs.Artifacts[name].IsList
	switch {
	case len(reported) > 1 && !isList:
		return nil, fmt.Errorf("the program reported %d artifacts, but the output is not a list", len(reported))
	case len(reported) == 0 && (reported == nil || !isList):
		return []protocol.Artifact{planned}, nil
	}
	artifacts := make([]protocol.Artifact, len(reported))
	for i, item := range reported {
		artifacts[i] = protocol.Artifact{
			Name: cmp.Or(item.Name, name), URI: cmp.Or(item.URI, planned.URI), Type: planned.Type, Metadata: item.Metadata,
		}
		// A program may copy an imported artifact's metadata to its output, including the flag that says "in the workspace". Drop
		// the flag unless the output's file really is there.
		if artifacts[i].InWorkspace() && !exists(t.pod.ArtifactPath(artifacts[i])) {
			delete(item.Metadata, protocol.InWorkspaceKey)
		}
	}
	return artifacts, nil
}

func readExecutorOutput(path string) (executorOutput, error) {
	var reported executorOutput
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return reported, nil
	}
	if err == nil && len(bytes.TrimSpace(data)) > 0 {
		err = json.Unmarshal(quoteNonFinite(data), &reported)
	}
	if reported.ParameterValues == nil {
		reported.ParameterValues = reported.ParameterValuesSnake
	}
	return reported, err
}

// quoteNonFinite turns NaN and Infinity into strings. Python writes them without quotes, which is not valid JSON, so one metric
// that diverged would otherwise make all of the task's outputs unreadable.
func quoteNonFinite(data []byte) []byte {
	words := []string{"NaN", "Infinity", "-Infinity"}
	quoted := make([]byte, 0, len(data))
	inString, escaped := false, false
	for len(data) > 0 {
		if !inString {
			if i := slices.IndexFunc(words, func(word string) bool { return bytes.HasPrefix(data, []byte(word)) }); i >= 0 {
				quoted, data = fmt.Appendf(quoted, "%q", words[i]), data[len(words[i]):]
				continue
			}
		}
		if data[0] == '"' && !escaped {
			inString = !inString
		}
		escaped = data[0] == '\\' && !escaped
		quoted, data = append(quoted, data[0]), data[1:]
	}
	return quoted
}

package executor

import (
	"maps"
	"slices"
	"strings"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/agent/workspacedir"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/ir"
)

// Outputs converts a TaskRun's outcome to the KFP task's. A success gets one result for each output, and a failure gets the
// launcher's error message, if there is one.
func Outputs(component *ir.Component, ended plan.Outcome) plan.Outcome {
	result, launched := ended.Results[protocol.ResultName]
	if ended.State != plan.Succeeded {
		if stepTimedOut(ended) {
			ended.Reason = plan.ReasonTimedOut
		}
		if why := protocol.Failure(result.Text); why != "" {
			ended.Message = why
		} else {
			ended = workspacedir.Container{}.Explain(ended) // a task with no command has no launcher to add this hint
		}
		ended.Results = nil
		return ended
	}
	if launched {
		outputs, err := protocol.ParseResult(result.Text, declaredOutputs(component))
		if err == nil {
			err = outputs.AddLinked(ended.Results)
		}
		if err != nil {
			return plan.Fail(plan.ReasonFailed, "%v", err)
		}
		markExternalArtifacts(outputs)
		ended.Results = outputs.Parameters
		maps.Copy(ended.Results, outputs.Artifacts)
		if files := outputs.Files; files != nil && (*files > 0 || len(outputs.Artifacts) > 0) {
			ended.Results[data.FolderResult] = data.FolderValue(outputs.Base, *files)
		}
	}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(component.Outputs.Parameters)), slices.Sorted(maps.Keys(component.Outputs.Artifacts))) {
		if _, given := ended.Results[name]; !given {
			return plan.Fail(plan.ReasonFailed, "it ended without its output %q", name)
		}
	}
	return ended
}

// markExternalArtifacts tags each artifact outside the attempt's folder with that folder's URI. A program may write different
// content to the same fixed URI in every run, and the tag makes tasks that read it miss the cache. The launcher drops the field,
// so no program sees it.
func markExternalArtifacts(outputs protocol.Result) {
	for _, channel := range outputs.Artifacts {
		for _, artifact := range channel.Items {
			if uri, given := artifact.Fields["uri"]; given && !strings.HasPrefix(uri.Text, outputs.Base+"/") {
				artifact.Fields["reportedBy"] = plan.Text(outputs.Base)
			}
		}
	}
}

func declaredOutputs(component *ir.Component) protocol.Outputs {
	outputs := protocol.Outputs{Parameters: map[string]kfpvalue.Type{}, Artifacts: map[string]protocol.Channel{}}
	for name, spec := range component.Outputs.Parameters {
		outputs.Parameters[name] = spec.Type
	}
	for name, spec := range component.Outputs.Artifacts {
		outputs.Artifacts[name] = protocol.Channel{Type: artifactType(spec.Type), IsList: spec.IsList}
	}
	return outputs
}

func artifactType(schema ir.ArtifactType) protocol.ArtifactType {
	return protocol.ArtifactType{SchemaTitle: schema.Title, SchemaVersion: schema.Version}
}

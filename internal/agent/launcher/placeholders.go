package launcher

import (
	"fmt"

	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/core/plan"
)

// lookup is the protocol.Lookup of a running task.
func (t *task) lookup(p protocol.Placeholder) (text string, known bool, err error) {
	switch {
	case p.Is():
		return t.executorInput().JSON(), true, nil
	case p.Is("inputs", "parameters", "*"):
		if value, given := t.inputs.Parameters[p[2]]; given {
			return textOf(value), true, nil
		}
		// Fail rather than expand to empty text, which would turn models/{{name}} into the folder of all models.
		if _, declared := t.Inputs.Types[p[2]]; declared {
			return "", false, fmt.Errorf("input %q has no value; pass one, give it a default, or use it inside an IfPresent", p[2])
		}
		return "", false, nil
	case p.Is("outputs", "parameters", "*", "output_file"):
		_, declared := t.Outputs.Parameters[p[2]]
		return t.parameterFile(p[2]), declared, nil
	case p.Is("outputs", "output_file"):
		return t.outputFile(), true, nil
	case len(p) >= 3 && p[:2].Is("inputs", "artifacts"):
		return t.lookupArtifact(p[2], t.inputs.Artifacts[p[2]], p[3:])
	case len(p) >= 3 && p[:2].Is("outputs", "artifacts"):
		if _, declared := t.Outputs.Artifacts[p[2]]; declared {
			return t.lookupArtifact(p[2], []protocol.Artifact{t.plannedArtifact(p[2])}, p[3:])
		}
	}
	text, known = t.Context.Lookup(p)
	return text, known, nil
}

// lookupArtifact returns empty text for the fields of an optional artifact that is absent.
func (t *task) lookupArtifact(name string, artifacts []protocol.Artifact, field protocol.Placeholder) (string, bool, error) {
	var first protocol.Artifact
	if len(artifacts) > 0 {
		first = artifacts[0]
	}
	switch {
	case field.Is():
		return protocol.ChannelOf(artifacts).JSON(), true, nil
	case field.Is("uri"):
		return first.URI, true, nil
	case field.Is("path"):
		return t.pod.ArtifactPath(first), true, nil
	case field.Is("metadata"):
		return plan.MapOf(first.Metadata).JSON(), true, nil
	case field.Is("metadata", "*"):
		value, found := first.Metadata[field[1]]
		if !found && len(artifacts) > 0 {
			return "", false, fmt.Errorf("artifact %q has no metadata %q", name, field[1])
		}
		return textOf(value), true, nil
	}
	return "", false, nil
}

// executorInput is {{$}}: KFP's ExecutorInput message.
func (t *task) executorInput() plan.Value {
	type fields = map[string]plan.Value
	channel := func(artifacts ...protocol.Artifact) plan.Value {
		return plan.MapOf(fields{"artifacts": protocol.ChannelOf(artifacts)})
	}
	inputArtifacts, outputArtifacts, outputParameters := fields{}, fields{}, fields{}
	for name, artifacts := range t.inputs.Artifacts {
		inputArtifacts[name] = channel(artifacts...)
	}
	for name := range t.Outputs.Artifacts {
		outputArtifacts[name] = channel(t.plannedArtifact(name))
	}
	for name := range t.Outputs.Parameters {
		outputParameters[name] = plan.MapOf(fields{"outputFile": plan.Text(t.parameterFile(name))})
	}
	return plan.MapOf(fields{
		"inputs": plan.MapOf(fields{"parameterValues": plan.MapOf(t.inputs.Parameters), "artifacts": plan.MapOf(inputArtifacts)}),
		"outputs": plan.MapOf(fields{
			"parameters": plan.MapOf(outputParameters), "artifacts": plan.MapOf(outputArtifacts), "outputFile": plan.Text(t.outputFile()),
		}),
	})
}

package executor

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/core/plan"
)

// importerOutput is an importer's only output.
const importerOutput = "artifact"

func (j Job) importer() plan.Body {
	artifact, err := j.importedArtifact()
	switch {
	case err != nil:
		return plan.Fail(plan.ReasonInvalid, "%v", err)
	case !j.Executor.Importer.Download:
		return plan.Succeed(map[string]plan.Value{importerOutput: plan.ListOf([]plan.Value{j.withImportID(artifact)})})
	case !protocol.IsRemote(artifact.URI) && strings.Contains(artifact.URI, "://"):
		return plan.Fail(plan.ReasonInvalid, "importer.downloadToWorkspace cannot fetch %.200q; use s3://, minio:// or gs://", artifact.URI)
	}
	b, in := j.newBuilder(), j.baseInstruction()
	b.main.Image, in.Import = j.Source.Settings.LauncherImage, &artifact
	b.addPlatform(j.Pod)
	return j.launch(b, in)
}

// withImportID adds an ID that is unique to this run if the importer has reimport set. Tasks that read the artifact then miss the
// cache, though its URI is unchanged. The launcher drops the field, so no program sees it.
func (j Job) withImportID(artifact protocol.Artifact) plan.Value {
	value := artifact.Value()
	if j.reimports() {
		value.Fields["importID"] = plan.Text(uuidOf(string(j.Source.UID), j.Scope, j.Name))
	}
	return value
}

func (j Job) reimports() bool { return j.Executor.Importer != nil && j.Executor.Importer.Reimport }

func (j Job) importedArtifact() (protocol.Artifact, error) {
	importer := j.Executor.Importer
	var failure error
	expand := func(text string) string {
		expanded, err := j.expand(text)
		failure = cmp.Or(failure, err)
		return expanded
	}
	artifact := protocol.Artifact{Name: importerOutput, Type: artifactType(importer.Type)}
	artifact.Metadata = kfpvalue.MapText(plan.MapOf(importer.Metadata), expand).Fields

	switch value := j.Inputs.Parameters[importer.URI.Parameter]; {
	case importer.URI.Constant != nil:
		artifact.URI = expand(importer.URI.Constant.String())
	case protocol.ContainsSpilled(value):
		return artifact, tooLarge(fmt.Sprintf("input %q", importer.URI.Parameter))
	default:
		artifact.URI = value.String()
	}
	if failure == nil && artifact.URI == "" {
		failure = errors.New("importer.artifactUri is empty")
	}
	return artifact, failure
}

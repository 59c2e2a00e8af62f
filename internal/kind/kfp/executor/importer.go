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

// imported is an importer's only output.
const imported = "artifact"

func (j Job) importer() plan.Body {
	artifact, err := j.importedArtifact()
	switch {
	case err != nil:
		return plan.Fail(plan.ReasonInvalid, "%v", err)
	case !j.Executor.Importer.Download:
		return plan.Succeed(map[string]plan.Value{imported: plan.ListOf([]plan.Value{j.identified(artifact)})})
	case !protocol.IsRemote(artifact.URI) && strings.Contains(artifact.URI, "://"):
		return plan.Fail(plan.ReasonInvalid, "importer.downloadToWorkspace cannot fetch %.200q; use s3://, minio:// or gs://", artifact.URI)
	}
	d, in := j.draft(), j.baseInstruction()
	d.main.Image, in.Import = Config.In(j.Source.Settings).LauncherImage, &artifact
	d.addPlatform(j.Pod)
	return j.launch(d, in)
}

// identified makes a reimported artifact differ from that of any other run, though its URI is the same, so
// that what reads it misses the cache. The launcher drops the field, and no program sees it.
func (j Job) identified(artifact protocol.Artifact) plan.Value {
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
	artifact := protocol.Artifact{Name: imported, Type: artifactType(importer.Type)}
	artifact.Metadata = kfpvalue.MapText(plan.MapOf(importer.Metadata), expand).Fields

	switch value := j.Inputs.Parameters[importer.URI.Parameter]; {
	case importer.URI.Constant != nil:
		artifact.URI = expand(importer.URI.Constant.String())
	case protocol.HoldsSpilled(value):
		return artifact, tooLarge(fmt.Sprintf("input %q", importer.URI.Parameter))
	default:
		artifact.URI = value.String()
	}
	if failure == nil && artifact.URI == "" {
		failure = errors.New("importer.artifactUri is empty")
	}
	return artifact, failure
}

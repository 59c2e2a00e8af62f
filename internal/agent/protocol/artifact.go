package protocol

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"weft.dev/weft/internal/core/plan"
)

// Artifact is one item of a channel, which is KFP's term for an artifact input or output. A channel is always a list.
type Artifact struct {
	Name string       `json:"name"`
	URI  string       `json:"uri"`
	Type ArtifactType `json:"type"`
	// Metadata is a spill marker (see Spilled) if it was too large for the result.
	Metadata map[string]plan.Value `json:"metadata"`
}

// ArtifactType names an artifact's schema.
type ArtifactType struct {
	SchemaTitle   string `json:"schemaTitle"`
	SchemaVersion string `json:"schemaVersion,omitempty"`
}

// InWorkspaceKey is the metadata key that is set to true on an artifact that an importer copied to WorkspaceDir.
const InWorkspaceKey = "_kfp_workspace"

// Value returns the artifact as an item of a channel.
func (a Artifact) Value() plan.Value {
	schema := map[string]plan.Value{"schemaTitle": plan.Text(a.Type.SchemaTitle)}
	if a.Type.SchemaVersion != "" {
		schema["schemaVersion"] = plan.Text(a.Type.SchemaVersion)
	}
	return plan.MapOf(map[string]plan.Value{
		"name": plan.Text(a.Name), "uri": plan.Text(a.URI), "type": plan.MapOf(schema), "metadata": plan.MapOf(a.Metadata),
	})
}

// ChannelOf returns artifacts as a channel's value.
func ChannelOf(artifacts []Artifact) plan.Value {
	items := make([]plan.Value, len(artifacts))
	for i, artifact := range artifacts {
		items[i] = artifact.Value()
	}
	return plan.ListOf(items)
}

// ArtifactsOf reverses ChannelOf.
func ArtifactsOf(channel plan.Value) ([]Artifact, error) {
	var artifacts []Artifact
	if err := json.Unmarshal([]byte(channel.JSON()), &artifacts); err != nil {
		return nil, fmt.Errorf("not a list of artifacts: %w", err)
	}
	return artifacts, nil
}

// InWorkspace reports whether an importer has copied the artifact to WorkspaceDir.
func (a Artifact) InWorkspace() bool {
	flag := a.Metadata[InWorkspaceKey]
	return flag.Kind == plan.Literal && flag.Text == "true"
}

// Path is where a program finds the artifact. The KFP SDK works it out in the same way.
func (a Artifact) Path() string {
	if a.InWorkspace() {
		return path.Join(WorkspaceDir, ".artifacts", Path(a.URI))
	}
	return Path(a.URI)
}

// Path returns the local path of a URI in a pod. A URI with no known scheme is returned unchanged.
func Path(uri string) string {
	scheme, rest, _ := strings.Cut(uri, "://")
	switch {
	case IsRemote(uri):
		return storeDirs[scheme] + "/" + rest
	case strings.HasPrefix(uri, "oci://"):
		return "/oci/" + strings.ReplaceAll(rest, "/", "_") + "/models"
	default:
		return uri
	}
}

// Join adds names to a URI. Unlike path.Join, it keeps the two slashes after a scheme.
func Join(uri string, names ...string) string {
	return strings.Join(append([]string{strings.TrimRight(uri, "/")}, names...), "/")
}

// CountFiles counts the regular files beneath a folder, which need not exist.
func CountFiles(dir string) (count int, _ error) {
	err := filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			count++
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return count, err
}

// Package outputs finds the files that a task's results name.
package outputs

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"weft.dev/weft/internal/agent/archive"
	"weft.dev/weft/internal/agent/artifactstore"
	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/core/plan"
)

// Artifact is a file or a folder that a task wrote. A Graph's has a Reference, and KFP's has a URL.
type Artifact struct {
	Path      string `json:"path"`
	Name      string `json:"name"`
	Reference string `json:"reference,omitempty"`
	URL       string `json:"url,omitempty"`
	Store     string `json:"store,omitempty"`
}

// Artifacts returns those of the task at a path.
func Artifacts(path, store string, results map[string]plan.Value) (found []Artifact) {
	for _, name := range slices.Sorted(maps.Keys(results)) {
		found = appendArtifacts(found, Artifact{Path: path, Name: name, Store: store}, results[name])
	}
	return found
}

// appendArtifacts adds what one result names. at has all but the location.
func appendArtifacts(found []Artifact, at Artifact, value plan.Value) []Artifact {
	_, isArchive := archive.ParseReference(value.Text)
	_, isKFP := value.Fields["type"].Fields["schemaTitle"]
	switch {
	case isArchive && at.Store != "":
		at.Reference = value.Text
		return append(found, at)
	case protocol.IsSpilled(value):
		at.URL = URLOf(protocol.SpilledURI(value), at.Store)
		return append(found, at)
	case isKFP:
		at.URL = URLOf(value.Fields["uri"].Text, at.Store)
		return append(found, at)
	}
	for i, item := range value.Items {
		each := at
		if files, split := item.Fields[data.SplitFiles]; split {
			each.Name, item = at.Name+"/"+item.Fields[data.SplitName].Text, files
		} else if len(value.Items) > 1 {
			each.Name = fmt.Sprintf("%s/%d", at.Name, i)
		}
		found = appendArtifacts(found, each, item)
	}
	return found
}

// URLOf turns the URI of a KFP artifact on a volume, which is a path in the task's pod, into a URL of the claim.
func URLOf(uri, store string) string {
	if rest, onVolume := strings.CutPrefix(uri, protocol.ArtifactsDir+"/"); onVolume && artifactstore.IsClaimURL(store) {
		return protocol.Join(store, rest)
	}
	return uri
}

package protocol

import (
	"maps"
	"slices"
	"strings"
)

// storeDirs maps each URI scheme to the folder in which the KFP SDK looks for its objects.
var storeDirs = map[string]string{"gs": "/gcs", "minio": "/minio", "s3": "/s3"}

// IsRemote reports whether a URI is in object storage: s3://, minio:// or gs://.
func IsRemote(uri string) bool {
	scheme, _, found := strings.Cut(uri, "://")
	return found && storeDirs[scheme] != ""
}

// Downloads reports whether the task may read from object storage.
func (in Instruction) Downloads() bool {
	if in.Import != nil {
		return IsRemote(in.Import.URI)
	}
	for _, value := range in.Inputs.Parameters {
		if slices.ContainsFunc(SpilledURIs(value), IsRemote) {
			return true
		}
	}
	for _, channel := range in.Inputs.Artifacts {
		if slices.ContainsFunc(SpilledURIs(channel), IsRemote) {
			return true
		}
		for _, item := range channel.Items {
			inWorkspace := Artifact{Metadata: item.Fields["metadata"].Fields}.InWorkspace()
			// A list that was spilled to a volume may still refer to objects in object storage.
			if IsSpilled(item) || IsRemote(item.Fields["uri"].Text) && !inWorkspace {
				return true
			}
		}
	}
	return false
}

// Uploads reports whether the pod needs the upload step.
func (in Instruction) Uploads() bool {
	return IsRemote(in.Directory) && len(in.Outputs.Parameters)+len(in.Outputs.Artifacts) > 0
}

// StoreDirs returns the emptyDirs that mirror object storage. A pod that uses one scheme gets all of them, since a spilled channel
// or the program itself may refer to another scheme.
func (in Instruction) StoreDirs() []string {
	if !IsRemote(in.Directory) && !in.Downloads() {
		return nil
	}
	return slices.Sorted(maps.Values(storeDirs))
}

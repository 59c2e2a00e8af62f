package compile

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The look-ups that any kind may make, beside those of definitions. With no cluster, a run is a first run on empty volumes.
var (
	// ClaimLookup reads a PersistentVolumeClaim.
	ClaimLookup = Lookup[string, Claim]{Kind: "PersistentVolumeClaim", Name: ObjectName, Offline: None[string, Claim]}
	// ResumedRunLookup finds the CustomRun to resume, by its own name or by its PipelineRun's.
	ResumedRunLookup = Lookup[string, Identity]{Kind: "run to resume", Name: ObjectName, Offline: None[string, Identity]}
	// ResumeKeyLookup finds it by the hash of a resumeKey.
	ResumeKeyLookup = Lookup[string, Identity]{Kind: "resumeKey", Name: ObjectName, Offline: None[string, Identity]}
	// ParentLookup waits until the run's PipelineRun lists its tasks.
	ParentLookup = Lookup[string, Identity]{Kind: "parent PipelineRun", Name: AnyText, Offline: None[string, Identity]}
	// PlacementLookup names the clusters that an Open Cluster Management Placement has decided on.
	PlacementLookup = Lookup[string, []string]{Kind: "Placement", Name: ObjectName}

	// ImageLookup reads an image's configuration from its registry.
	ImageLookup = Lookup[Image, ImageAnswer]{Kind: "image", Name: imageCodec}
	// ImageDigestLookup asks the registry what a tag names now.
	ImageDigestLookup = Lookup[Image, Digest]{
		Kind: "image digest", Name: imageCodec, Offline: None[Image, Digest],
		Describe: func(image Image) string { return fmt.Sprintf("the digest of image %.253q", image.Reference) },
	}
	// ConfigMapDigestLookup hashes what a pod reads of a ConfigMap, so that no content reaches the journal.
	ConfigMapDigestLookup = Lookup[ConfigMapKeys, Digest]{
		Kind: "ConfigMap digest", Name: configMapCodec, Offline: None[ConfigMapKeys, Digest],
		Describe: func(read ConfigMapKeys) string { return fmt.Sprintf("ConfigMap %.253q", read.Name) },
	}
	// ConfigMapValueLookup reads one key, for a param's default.
	ConfigMapValueLookup = Lookup[ConfigMapKeys, string]{
		Kind: "ConfigMap key", Name: configMapCodec,
		Describe: func(read ConfigMapKeys) string { return fmt.Sprintf("ConfigMap %.253q", read.Name) },
	}
)

// ConfigMapsVariable starts such a reference: $(configMaps.NAME.KEY).
const ConfigMapsVariable = "configMaps"

// Identity names an object. It is empty where there is none, which is not an error.
type Identity struct {
	Name string    `json:"name,omitempty"`
	UID  types.UID `json:"uid,omitempty"`
}

// IdentityOf names an object.
func IdentityOf(object metav1.Object) Identity {
	return Identity{Name: object.GetName(), UID: object.GetUID()}
}

// Claim is a PersistentVolumeClaim. It is empty if there is none.
type Claim struct {
	Identity
	// OfRun is set if a run created the claim for itself. UID is then that run's, and ObjectUID the claim's own.
	OfRun       bool                                `json:"ofRun,omitempty"`
	ObjectUID   types.UID                           `json:"objectUID,omitempty"`
	AccessModes []corev1.PersistentVolumeAccessMode `json:"accessModes,omitempty"`
}

// Digest is a hash of the content behind a name. It is empty if there is no such object.
type Digest struct {
	Digest string `json:"digest,omitempty"`
	// Unreadable is set if the content could not be read, as when a registry does not answer.
	Unreadable bool `json:"unreadable,omitempty"`
}

// ConfigMapKeys is what a pod reads of a ConfigMap. With no Keys, that is all of it. No field contains a space.
type ConfigMapKeys struct {
	Name string
	Keys []string
}

var configMapCodec = Codec[ConfigMapKeys]{
	Format: func(read ConfigMapKeys) string { return strings.Join(append([]string{read.Name}, read.Keys...), " ") },
	Parse: func(name string) (ConfigMapKeys, error) {
		words := strings.Split(name, " ")
		return ConfigMapKeys{Name: words[0], Keys: words[1:]}, nil
	},
}

package config

// Agent are the settings of the agent and of artifact storage. Most of their keys start with kfp-, and apply to Graphs too.
type Agent struct {
	// The install YAML names the images of the agent's two builds, since only a build of Weft knows them.
	LauncherImage string `json:"kfpLauncherImage,omitempty"`
	TransferImage string `json:"kfpTransferImage,omitempty"`
	// StorageSecret is the Secret, in a run's namespace, that says how to reach buckets and registries.
	StorageSecret string `json:"kfpStorageSecret,omitempty"`

	// These describe the claim of a run that has no other place for its artifacts. An empty class is the cluster's default.
	ArtifactsSize       string `json:"kfpArtifactsSize,omitempty"`
	ArtifactsClass      string `json:"kfpArtifactsClass,omitempty"`
	ArtifactsAccessMode string `json:"kfpArtifactsAccessMode,omitempty"`
	// FSGroup is the fsGroup of a pod that mounts a claim for artifacts. Zero is none.
	FSGroup int `json:"kfpFSGroup,omitempty"`

	// These bound what one archive contains.
	MaxArtifactBytes int `json:"maxArtifactBytes,omitempty"`
	MaxArtifactFiles int `json:"maxArtifactFiles,omitempty"`
}

const fsGroupKey = "kfp-fs-group"

var defaultAgent = Agent{
	StorageSecret: "weft-object-storage", ArtifactsSize: "10Gi", ArtifactsAccessMode: "ReadWriteOnce", FSGroup: 65532,
	MaxArtifactBytes: 256 << 30, MaxArtifactFiles: 2_000_000,
}

func (a *Agent) keys() []Key {
	return []Key{
		As("kfp-launcher-image", &a.LauncherImage),
		As("kfp-transfer-image", &a.TransferImage),
		As("kfp-storage-secret", &a.StorageSecret),
		As("kfp-artifacts-size", &a.ArtifactsSize),
		As("kfp-artifacts-class", &a.ArtifactsClass),
		As("kfp-artifacts-access-mode", &a.ArtifactsAccessMode),
		AtLeast(fsGroupKey, &a.FSGroup, 0),
		AtLeast("max-artifact-bytes", &a.MaxArtifactBytes, 1),
		AtLeast("max-artifact-files", &a.MaxArtifactFiles, 1),
	}
}

// ForOpenShift drops the default fsGroup. The restricted-v2 constraint assigns one from the namespace's range, and refuses any other.
func (s Settings) ForOpenShift() Settings {
	if !s.hasFSGroupKey {
		s.FSGroup = 0
	}
	return s
}

// Upgrade adapts the settings of a run that began under an earlier release. It must use the new images, since the new
// compiler builds pods for the new agent.
func (s *Settings) Upgrade(present Settings) {
	s.LauncherImage, s.TransferImage = present.LauncherImage, present.TransferImage
	s.MaxArtifactBytes, s.MaxArtifactFiles = present.MaxArtifactBytes, present.MaxArtifactFiles
}

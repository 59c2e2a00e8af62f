package executor

import "weft.dev/weft/internal/config"

// Settings are the operator's settings for KFP's containers.
type Settings struct {
	// The install YAML names the two images, since only a build knows them.
	LauncherImage string `json:"kfpLauncherImage,omitempty"`
	TransferImage string `json:"kfpTransferImage,omitempty"`
	// StorageSecret is the Secret, in a run's namespace, that says how to reach object storage.
	StorageSecret string `json:"kfpStorageSecret,omitempty"`
	// InlineBytes bounds a task's result. Zero is what a termination message has room for.
	InlineBytes int `json:"kfpInlineBytes,omitempty"`

	// These describe the claim of a run that binds no workspace for its artifacts. An empty class is the cluster's default.
	ArtifactsSize       string `json:"kfpArtifactsSize,omitempty"`
	ArtifactsClass      string `json:"kfpArtifactsClass,omitempty"`
	ArtifactsAccessMode string `json:"kfpArtifactsAccessMode,omitempty"`
	// FSGroup is the fsGroup of a pod that mounts the run's volumes. Zero is none.
	FSGroup int `json:"kfpFSGroup,omitempty"`
	// ManageClaims allows createpvc and deletepvc.
	ManageClaims bool `json:"kfpManageClaims,omitempty"`
}

// Config declares the Settings.
var Config = &config.Section[Settings]{
	Defaults: Settings{StorageSecret: "weft-object-storage", ArtifactsSize: "10Gi", ArtifactsAccessMode: "ReadWriteOnce", FSGroup: 65532},
	Keys: func(s *Settings) []config.Key {
		return []config.Key{
			config.As("kfp-launcher-image", &s.LauncherImage),
			config.As("kfp-transfer-image", &s.TransferImage),
			config.As("kfp-storage-secret", &s.StorageSecret),
			config.AtLeast("kfp-inline-bytes", &s.InlineBytes, 0),
			config.As("kfp-artifacts-size", &s.ArtifactsSize),
			config.As("kfp-artifacts-class", &s.ArtifactsClass),
			config.As("kfp-artifacts-access-mode", &s.ArtifactsAccessMode),
			config.AtLeast("kfp-fs-group", &s.FSGroup, 0),
			config.As("kfp-manage-claims", &s.ManageClaims),
		}
	},
	// A run that began before an upgrade must use the new images, since the new compiler builds pods for the new launcher.
	Upgrade: func(stored *Settings, present Settings) {
		stored.LauncherImage, stored.TransferImage = present.LauncherImage, present.TransferImage
	},
}

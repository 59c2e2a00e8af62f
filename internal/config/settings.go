// Package config reads the operator's settings from the config-defaults ConfigMap.
package config

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"knative.dev/pkg/configmap/parser"
)

// MapName is the name of the ConfigMap, in Weft's own namespace.
const MapName = "config-defaults"

// Settings are the defaults and limits of a run. A run keeps those it started with.
type Settings struct {
	Parallelism     int           `json:"parallelism"`
	FinallyTimeout  time.Duration `json:"finallyTimeout"`
	DefinitionGrace time.Duration `json:"definitionGrace"`
	KeepSucceeded   int           `json:"keepSucceeded"`
	EmbedTasks      bool          `json:"embedTasks"`

	MaxNodes        int `json:"maxNodes"`
	MaxDepth        int `json:"maxDepth"`
	MaxValueBytes   int `json:"maxValueBytes"`
	MaxJournalBytes int `json:"maxJournalBytes"`
	MaxCELCost      int `json:"maxCELCost"`
	// MaxCacheEntries is for each namespace, so no run keeps it.
	MaxCacheEntries int `json:"-"`

	RemoteGrace time.Duration `json:"remoteGrace,omitempty"`
	// RemoteTargets is read at each send, so that a right that is taken away ends at once.
	RemoteTargets Targets `json:"-"`

	LoopParallelism    int `json:"loopParallelism,omitempty"`
	LoopIterationLimit int `json:"loopIterationLimit,omitempty"`

	// The install YAML names the two images, since only a build knows them.
	KFPLauncherImage string `json:"kfpLauncherImage,omitempty"`
	KFPTransferImage string `json:"kfpTransferImage,omitempty"`
	// KFPStorageSecret is the Secret, in a run's namespace, that says how to reach object storage.
	KFPStorageSecret string `json:"kfpStorageSecret,omitempty"`
	// KFPInlineBytes bounds a task's result. Zero is what a termination message has room for.
	KFPInlineBytes int `json:"kfpInlineBytes,omitempty"`

	// These describe the claim of a run that binds no workspace for its artifacts. An empty class is the cluster's default.
	KFPArtifactsSize       string `json:"kfpArtifactsSize,omitempty"`
	KFPArtifactsClass      string `json:"kfpArtifactsClass,omitempty"`
	KFPArtifactsAccessMode string `json:"kfpArtifactsAccessMode,omitempty"`
	// KFPFSGroup is the fsGroup of a pod that mounts the run's volumes. Zero is none.
	KFPFSGroup int `json:"kfpFSGroup,omitempty"`
	// KFPManageClaims allows createpvc and deletepvc.
	KFPManageClaims bool `json:"kfpManageClaims,omitempty"`

	KeptnDenoImage   string `json:"keptnDenoImage,omitempty"`
	KeptnPythonImage string `json:"keptnPythonImage,omitempty"`
	// KeptnNamespace holds the definitions that runs of every namespace may use. Empty is none.
	KeptnNamespace string `json:"-"`
}

// Defaults are the settings of an empty ConfigMap.
func Defaults() Settings {
	return Settings{
		Parallelism:     256,
		FinallyTimeout:  time.Hour,
		DefinitionGrace: 10 * time.Second,
		KeepSucceeded:   1000,
		EmbedTasks:      true,
		MaxNodes:        110_000, // a loop of 100,000 items, and the tasks around it
		MaxDepth:        100,
		MaxValueBytes:   1 << 20,
		MaxJournalBytes: 256 << 20,
		MaxCELCost:      2_000_000,
		MaxCacheEntries: 20_000,

		RemoteGrace: 2 * time.Minute,

		LoopParallelism:    1,
		LoopIterationLimit: 10_000,

		KFPStorageSecret: "weft-object-storage",

		KFPArtifactsSize:       "10Gi",
		KFPArtifactsAccessMode: "ReadWriteOnce",
		KFPFSGroup:             65532,

		KeptnDenoImage:   "ghcr.io/keptn/deno-runtime:v3.0.1",
		KeptnPythonImage: "ghcr.io/keptn/python-runtime:v1.0.8",
		KeptnNamespace:   "keptn-system",
	}
}

// key is one key of the ConfigMap, and what reads it into its field.
type key struct {
	name  string
	parse parser.ParseFunc
}

func (s *Settings) keys() []key {
	return []key{
		atLeast("parallelism", &s.Parallelism, 0),
		atLeast("finally-timeout", &s.FinallyTimeout, 0),
		atLeast("definition-grace", &s.DefinitionGrace, 0),
		atLeast("keep-succeeded", &s.KeepSucceeded, 0),
		as("embed-tasks", &s.EmbedTasks),
		atLeast("max-nodes", &s.MaxNodes, 1),
		atLeast("max-depth", &s.MaxDepth, 1),
		atLeast("max-value-bytes", &s.MaxValueBytes, 1),
		atLeast("max-journal-bytes", &s.MaxJournalBytes, 1),
		atLeast("max-cel-cost", &s.MaxCELCost, 1),
		atLeast("max-cache-entries", &s.MaxCacheEntries, 0),
		atLeast("remote-grace", &s.RemoteGrace, time.Second),
		asTargets("remote-targets", &s.RemoteTargets),
		atLeast("loop-parallelism", &s.LoopParallelism, 1),
		atLeast("loop-iteration-limit", &s.LoopIterationLimit, 1),
		as("kfp-launcher-image", &s.KFPLauncherImage),
		as("kfp-transfer-image", &s.KFPTransferImage),
		as("kfp-storage-secret", &s.KFPStorageSecret),
		atLeast("kfp-inline-bytes", &s.KFPInlineBytes, 0),
		as("kfp-artifacts-size", &s.KFPArtifactsSize),
		as("kfp-artifacts-class", &s.KFPArtifactsClass),
		as("kfp-artifacts-access-mode", &s.KFPArtifactsAccessMode),
		atLeast("kfp-fs-group", &s.KFPFSGroup, 0),
		as("kfp-manage-claims", &s.KFPManageClaims),
		as("keptn-deno-image", &s.KeptnDenoImage),
		as("keptn-python-image", &s.KeptnPythonImage),
		as("keptn-namespace", &s.KeptnNamespace),
	}
}

// Parse reads the ConfigMap's data over the defaults.
func Parse(data map[string]string) (Settings, error) {
	s := Defaults()
	for _, key := range s.keys() {
		if err := key.parse(data); err != nil {
			return Settings{}, fmt.Errorf("ConfigMap %s: %w", MapName, err)
		}
	}
	return s, nil
}

// unknownKeys lists, in order, the keys that Parse passes over. They are no error, as a newer release may know them.
func unknownKeys(data map[string]string) []string {
	unknown := maps.Clone(data)
	delete(unknown, "_example") // Knative's place for comments
	for _, key := range new(Settings).keys() {
		delete(unknown, key.name)
	}
	return slices.Sorted(maps.Keys(unknown))
}

func as[T bool | string](name string, target *T) key { return key{name, parser.As(name, target)} }

func atLeast[T int | time.Duration](name string, target *T, least T) key {
	return key{name, func(data map[string]string) error {
		if err := parser.As(name, target)(data); err != nil {
			return err
		}
		if *target < least {
			return fmt.Errorf("%s is %v; set it to %v or more", name, *target, least)
		}
		return nil
	}}
}

// TakeImages replaces the images of Weft's own steps.
func (s *Settings) TakeImages(from Settings) {
	s.KFPLauncherImage, s.KFPTransferImage = from.KFPLauncherImage, from.KFPTransferImage
}

// Package config reads the operator's settings from the config-defaults ConfigMap.
//
// Settings that apply to runs of every kind belong here, in [Settings]. A kind declares its own settings in its own
// folder, as a [Section]. This package imports no other part of Weft.
package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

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
	Agent

	// MaxCacheEntries applies to a whole namespace, so it is not stored with a run.
	MaxCacheEntries int `json:"-"`

	RemoteGrace time.Duration `json:"remoteGrace,omitempty"`
	// RemoteTargets is not stored with a run. It is read each time a child is sent, so that a revoked permission takes effect at once.
	RemoteTargets Targets `json:"-"`

	// LibraryNamespaces are those whose Graphs and Tasks any run may name. They are read at each look-up.
	LibraryNamespaces []string `json:"-"`

	Finished Finished `json:"-"`

	// hasFSGroupKey is set if FSGroup is not just the default.
	hasFSGroupKey bool

	// sections contains each kind's parsed settings. Settings that were loaded from a journal have the raw JSON in stored instead.
	sections map[AnySection]any
	stored   json.RawMessage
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
		Agent:       defaultAgent,
	}
}

// Key is one key of the ConfigMap, and what reads it into its field.
type Key struct {
	name  string
	parse parser.ParseFunc
}

func (s *Settings) keys() []Key {
	return append(slices.Concat(s.Agent.keys(), s.Finished.keys()),
		AtLeast("parallelism", &s.Parallelism, 0),
		AtLeast("finally-timeout", &s.FinallyTimeout, 0),
		AtLeast("definition-grace", &s.DefinitionGrace, 0),
		AtLeast("keep-succeeded", &s.KeepSucceeded, 0),
		As("embed-tasks", &s.EmbedTasks),
		AtLeast("max-nodes", &s.MaxNodes, 1),
		AtLeast("max-depth", &s.MaxDepth, 1),
		AtLeast("max-value-bytes", &s.MaxValueBytes, 1),
		AtLeast("max-journal-bytes", &s.MaxJournalBytes, 1),
		AtLeast("max-cel-cost", &s.MaxCELCost, 1),
		AtLeast("max-cache-entries", &s.MaxCacheEntries, 0),
		AtLeast("remote-grace", &s.RemoteGrace, time.Second),
		asTargets("remote-targets", &s.RemoteTargets),
		asNamespaces("library-namespaces", &s.LibraryNamespaces),
	)
}

// Parse reads the ConfigMap's data over the defaults.
func Parse(data map[string]string, sections ...AnySection) (Settings, error) {
	s := Defaults()
	_, s.hasFSGroupKey = data[fsGroupKey]
	err := parseKeys(s.keys(), data)
	for _, section := range sections {
		err = cmp.Or(err, section.parse(data, &s))
	}
	if err != nil {
		return Settings{}, fmt.Errorf("ConfigMap %s: %w", MapName, err)
	}
	return s, nil
}

func parseKeys(keys []Key, data map[string]string) error {
	for _, key := range keys {
		if err := key.parse(data); err != nil {
			return err
		}
	}
	return nil
}

func namesOf(keys []Key) (names []string) {
	for _, key := range keys {
		names = append(names, key.name)
	}
	return names
}

// unknownKeys lists, in order, the keys that Parse ignores. They are not an error, as a newer release may know them.
func unknownKeys(data map[string]string, sections []AnySection) []string {
	known := append(namesOf(new(Settings).keys()), "_example") // Knative's place for comments
	for _, section := range sections {
		known = append(known, section.keyNames()...)
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(data)), func(name string) bool { return slices.Contains(known, name) })
}

// As declares a key that takes any value of its type.
func As[T bool | string](name string, target *T) Key { return Key{name, parser.As(name, target)} }

func asNamespaces(name string, target *[]string) Key {
	return Key{name, func(data map[string]string) error {
		for namespace := range strings.FieldsSeq(strings.ReplaceAll(data[name], ",", " ")) {
			if len(validation.IsDNS1123Label(namespace)) > 0 {
				return fmt.Errorf("%s has %q; list namespaces, with commas between", name, namespace)
			}
			*target = append(*target, namespace)
		}
		return nil
	}}
}

// AtLeast declares a key with a lower bound.
func AtLeast[T int | time.Duration](name string, target *T, least T) Key {
	return Key{name, func(data map[string]string) error {
		if err := parser.As(name, target)(data); err != nil {
			return err
		}
		if *target < least {
			return fmt.Errorf("%s is %v; set it to %v or more", name, *target, least)
		}
		return nil
	}}
}

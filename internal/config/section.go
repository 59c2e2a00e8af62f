package config

import (
	"encoding/json"
	"maps"
)

// Section declares the settings of one kind. Their keys are in the same ConfigMap as the others,
// and T's JSON fields are stored beside those of Settings.
type Section[T comparable] struct {
	Defaults T
	Keys     func(*T) []Key
	// Upgrade, if set, updates a running run's stored settings where they must match the current release, such as helper images.
	Upgrade func(stored *T, present T)
}

// AnySection is a Section of any type.
type AnySection interface {
	parse(data map[string]string, into *Settings) error
	keyNames() []string
	upgrade(stored *Settings, present Settings)
}

// In returns the section's settings.
func (section *Section[T]) In(settings Settings) T {
	if parsed, found := settings.sections[section]; found {
		return parsed.(T)
	}
	var stored, none T
	// A run that was stored before the kind existed has none of its fields.
	if json.Unmarshal(settings.stored, &stored) != nil || stored == none {
		return section.Defaults
	}
	return stored
}

// Change edits the section's settings. Other copies of settings are not affected.
func (section *Section[T]) Change(settings *Settings, change func(*T)) {
	changed, sections := section.In(*settings), map[AnySection]any{}
	change(&changed)
	maps.Copy(sections, settings.sections)
	sections[section], settings.sections = changed, sections
}

func (section *Section[T]) parse(data map[string]string, into *Settings) (err error) {
	section.Change(into, func(values *T) { err = parseKeys(section.Keys(values), data) })
	return err
}

func (section *Section[T]) keyNames() []string { return namesOf(section.Keys(new(T))) }

func (section *Section[T]) upgrade(stored *Settings, present Settings) {
	if section.Upgrade != nil {
		section.Change(stored, func(values *T) { section.Upgrade(values, section.In(present)) })
	}
}

// Upgrade adapts the settings of a run that began under an earlier release.
func (s *Settings) Upgrade(present Settings) {
	for section := range present.sections {
		section.upgrade(s, present)
	}
}

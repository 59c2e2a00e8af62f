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
}

// AnySection is a Section of any type.
type AnySection interface {
	parse(data map[string]string, into *Settings) error
	keyNames() []string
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

package start

import (
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"weft.dev/weft/internal/cli/offline"
	"weft.dev/weft/internal/compile/strict"
)

// setParams applies each -p, with the type that the definition declares or that the run's own value has.
func setParams(run, definition *unstructured.Unstructured, flags []string) error {
	names, declared := namedEntries(definition, "params")
	_, written := namedEntries(run, "params")
	for _, flag := range flags {
		name, text, ok := strings.Cut(flag, "=")
		if !ok || name == "" {
			return fmt.Errorf("--param %q: write NAME=VALUE", flag)
		}
		// A definition that declares no params may be of a kind that accepts any.
		if len(names) > 0 && declared[name] == nil {
			return fmt.Errorf("--param %q is not declared; %s", name, strict.Suggest(name, names))
		}
		value, err := parseParam(text, declared[name], written[name]["value"])
		if err != nil {
			return fmt.Errorf("--param %q: %w", name, err)
		}
		if err := putEntry(run, "params", map[string]any{"name": name, "value": value}); err != nil {
			return err
		}
	}
	return checkParamsGiven(run, definition)
}

// checkParamsGiven finds a param of the definition that has neither a default nor a value in the run.
func checkParamsGiven(run, definition *unstructured.Unstructured) error {
	names, declared := namedEntries(definition, "params")
	_, written := namedEntries(run, "params")
	for _, name := range names {
		if _, defaulted := declared[name]["default"]; !defaulted && written[name] == nil {
			return fmt.Errorf("param %q has no default; pass -p %s=VALUE", name, name)
		}
	}
	return nil
}

// parseParam returns a value in the form that an unstructured object needs.
func parseParam(text string, declared map[string]any, written any) (value any, err error) {
	typed, err := offline.ParseParam(text, declared, written)
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(typed)
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}

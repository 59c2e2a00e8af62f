package launcher

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/core/plan"
)

const (
	concatKey    = "Concat"
	ifPresentKey = "IfPresent"
)

// arguments returns the program's command line. Concat and IfPresent are parsed before placeholders are expanded, so an input
// whose value looks like one of them stays plain text.
func (t *task) arguments() ([]string, error) {
	var arguments []string
	for i, written := range t.Command {
		if i < t.EntrypointWords {
			arguments = append(arguments, written)
			continue
		}
		expanded, err := t.expandItem(plan.Text(written))
		if err != nil {
			return nil, fmt.Errorf("item %d of the command and args: %w", i, err)
		}
		arguments = append(arguments, expanded...)
	}
	return arguments, nil
}

func (t *task) expandItem(item plan.Value) ([]string, error) {
	if item.Kind == plan.String && strings.HasPrefix(item.Text, "{") {
		if parsed, err := plan.Parse(item.Text); err == nil && isConstruct(parsed) {
			item = parsed
		}
	}
	switch {
	case item.Kind == plan.List:
		return t.expandItems(item.Items)
	case !isConstruct(item):
		text, err := t.expand(item.String(), t.Env, t.PodVariables)
		return []string{text}, err
	}
	if parts, isConcat := item.Fields[concatKey]; isConcat {
		return t.concat(parts)
	}
	return t.ifPresent(item.Fields[ifPresentKey])
}

func (t *task) expandItems(items []plan.Value) ([]string, error) {
	var arguments []string
	for _, item := range items {
		expanded, err := t.expandItem(item)
		if err != nil {
			return nil, err
		}
		arguments = append(arguments, expanded...)
	}
	return arguments, nil
}

func isConstruct(v plan.Value) bool {
	_, isConcat := v.Fields[concatKey]
	_, isIfPresent := v.Fields[ifPresentKey]
	return len(v.Fields) == 1 && (isConcat || isIfPresent)
}

func (t *task) concat(parts plan.Value) ([]string, error) {
	if parts.Kind != plan.List {
		return nil, errors.New("a Concat needs a list")
	}
	expanded, err := t.expandItems(parts.Items)
	return []string{strings.Join(expanded, "")}, err
}

func (t *task) ifPresent(test plan.Value) ([]string, error) {
	name := test.Fields["InputName"].Text
	if name == "" {
		return nil, errors.New("an IfPresent needs an InputName")
	}
	taken := "Else"
	if _, given := t.inputs.Parameters[name]; given && !slices.Contains(t.Inputs.Defaulted, name) || len(t.inputs.Artifacts[name]) > 0 {
		taken = "Then"
	}
	branch, found := test.Fields[taken]
	if !found || kfpvalue.IsNull(branch) {
		return nil, nil
	}
	return t.expandItem(branch)
}

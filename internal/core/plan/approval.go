package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Approval says who may open a Gate. With no users and no groups, anyone may.
type Approval struct {
	Message string
	Users   []string
	Groups  []string
	// Params are what the approver fills in. Each becomes a result.
	Params []ApprovalParam
}

// ApprovalParam is one of those.
type ApprovalParam struct {
	Name, Description string
	Kind              Kind
	// Default is nil if the approver must give a value.
	Default *Value
	Enum    []string
}

var kindNames = map[Kind]string{String: "a string", List: "an array", Map: "an object"}

// Values checks what an approver gave, and adds the defaults.
func (a *Approval) Values(given map[string]Value) (map[string]Value, error) {
	values := map[string]Value{}
	var names []string
	for _, param := range a.Params {
		names = append(names, param.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("the approval has no param %.100q; it has %q", name, names)
		}
	}
	for _, param := range a.Params {
		value, set := given[param.Name]
		switch {
		case !set && param.Default == nil:
			return nil, fmt.Errorf("param %q has no default; give it a value", param.Name)
		case !set:
			value = *param.Default
		}
		if value.Kind != param.Kind {
			return nil, fmt.Errorf("param %q is %.60s; give %s", param.Name, value.JSON(), kindNames[param.Kind])
		}
		if len(param.Enum) > 0 && !slices.Contains(param.Enum, value.Text) {
			return nil, fmt.Errorf("param %q is %.60s; use one of: %s", param.Name, value.JSON(), strings.Join(param.Enum, ", "))
		}
		values[param.Name] = value
	}
	return values, nil
}

// String says what may be given, as in size (small or large, default small).
func (p ApprovalParam) String() string {
	notes := slices.DeleteFunc([]string{p.Description, strings.Join(p.Enum, " or ")}, func(note string) bool { return note == "" })
	if p.Kind != String {
		notes = append(notes, kindNames[p.Kind])
	}
	if p.Default == nil {
		return fmt.Sprintf("%s (%s)", p.Name, strings.Join(append(notes, "required"), ", "))
	}
	return fmt.Sprintf("%s (%s)", p.Name, strings.Join(append(notes, "default "+p.Default.JSON()), ", "))
}

// DescribeParams lists the params for a person.
func (a Approval) DescribeParams() string {
	described := make([]string, len(a.Params))
	for i, param := range a.Params {
		described[i] = param.String()
	}
	return strings.Join(described, ", ")
}

package trigger

import (
	"slices"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// References names the other RunConfigurations that one's triggers and params depend on.
func References(config *v1alpha1.RunConfiguration) []string {
	names := slices.Clone(config.Spec.Triggers.RunConfigurations)
	for _, param := range config.Spec.Run.Params {
		if param.ValueFrom != nil {
			names = append(names, param.ValueFrom.RunConfiguration)
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == config.Name })
}

// FindCycle gives a chain of triggers that leads from a RunConfiguration back to it, such as [a b a], or nil.
func FindCycle(name string, runsAfter func(name string) []string) []string {
	visited := map[string]bool{}
	var search func(chain []string) []string
	search = func(chain []string) []string {
		for _, next := range runsAfter(chain[len(chain)-1]) {
			if next == name {
				return append(chain, next)
			}
			if !visited[next] {
				visited[next] = true
				if cycle := search(append(chain, next)); cycle != nil {
					return cycle
				}
			}
		}
		return nil
	}
	return search([]string{name})
}

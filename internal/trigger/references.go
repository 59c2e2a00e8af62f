package trigger

import (
	"slices"

	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// References returns the names of the other RunConfigurations that config's triggers and params refer to.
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

package launcher

import (
	"fmt"
	"os"
	"slices"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/protocol"
)

// setEnv changes the launcher's own environment, so that the component's PATH also finds its command.
// A value can refer only to the variables before it.
func (t *task) setEnv() error {
	for i, variable := range t.Env {
		value, err := t.expand(variable.Value, t.Env[:i], nil)
		if err == nil {
			err = os.Setenv(variable.Name, value)
		}
		if err != nil {
			return fmt.Errorf("environment variable %q: %w", variable.Name, err)
		}
	}
	return nil
}

// expand replaces the placeholders and each $(NAME) in text that the component's author wrote. Like the kubelet, it ignores
// variables that only the image sets, so $(HOME) and $(PATH) are left for a shell to read.
func (t *task) expand(text string, own []kfpvalue.EnvVar, podVariables []string) (string, error) {
	variable := func(name string) (string, bool) {
		isOwn := slices.ContainsFunc(own, func(variable kfpvalue.EnvVar) bool { return variable.Name == name })
		value, set := os.LookupEnv(name)
		return value, set && (isOwn || slices.Contains(podVariables, name) || protocol.IsServiceVariable(name))
	}
	return protocol.ExpandVariables(text, variable, t.expandPlaceholders)
}

func (t *task) expandPlaceholders(text string) (string, error) {
	return protocol.Expand(text, t.lookup)
}

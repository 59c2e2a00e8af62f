package executor

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/protocol"
)

// podVariables names the variables of the platform spec and the pod template that a command refers to.
func (j Job) podVariables(b *podBuilder, command []string) []string {
	var names []string
	for _, variable := range slices.Concat(b.main.Env, b.mergeTemplate(j.Source.PodTemplate).Env) {
		if slices.ContainsFunc(command, func(word string) bool { return strings.Contains(word, "$("+variable.Name+")") }) {
			names = append(names, variable.Name)
		}
	}
	return names
}

// dollarVariable is an environment variable whose value is "$". Tekton rewrites $(params.x) and has no way to escape it, so "$" is
// written as $(WEFT_DOLLAR). The kubelet expands that once, after Tekton's substitution, which restores the text.
const dollarVariable = "WEFT_DOLLAR"

// plainName matches a name with no dot or bracket. Every Tekton reference has one, so Tekton leaves such a $(NAME) alone.
var plainName = regexp.MustCompile(`^[-\w]+$`)

// escapeForTekton returns the command, args and env of a container that the launcher does not wrap, escaped so that Tekton does
// not rewrite them. The kubelet still expands them as it would the original text.
func escapeForTekton(command, args []string, variables []kfpvalue.EnvVar) ([]string, []string, []corev1.EnvVar) {
	escaped := false
	keep := func(name string) (string, bool) { return "$(" + name + ")", plainName.MatchString(name) }
	escape := func(text string) string {
		// A trailing $ needs escaping too: followed by a reference, it would form $$.
		if !strings.Contains(text, "$(") && !strings.Contains(text, "$$") && !strings.HasSuffix(text, "$") {
			return text
		}
		escaped = true
		return strings.ReplaceAll(text, "$", "$("+dollarVariable+")")
	}
	hide := func(text string) string {
		hidden, _ := protocol.ExpandVariables(text, keep, func(text string) (string, error) { return escape(text), nil }) // only that function could fail
		return hidden
	}
	command, args = slices.Clone(command), slices.Clone(args)
	for _, words := range [][]string{command, args} {
		for i, word := range words {
			words[i] = hide(word)
		}
	}
	var env []corev1.EnvVar
	for _, variable := range variables {
		env = append(env, corev1.EnvVar{Name: variable.Name, Value: hide(variable.Value)})
	}
	if escaped {
		env = slices.Insert(env, 0, corev1.EnvVar{Name: dollarVariable, Value: "$"})
	}
	return command, args, env
}

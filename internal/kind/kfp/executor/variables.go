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
func (j Job) podVariables(d *draft, command []string) []string {
	var names []string
	for _, variable := range slices.Concat(d.main.Env, d.templateOver(j.Source.PodTemplate).Env) {
		if slices.ContainsFunc(command, func(word string) bool { return strings.Contains(word, "$("+variable.Name+")") }) {
			names = append(names, variable.Name)
		}
	}
	return names
}

// dollarVariable holds a "$". Tekton rewrites $(params.x) and has no escape. The kubelet expands
// this variable once, after Tekton has looked, so text that is written with it arrives unchanged.
const dollarVariable = "WEFT_DOLLAR"

// plainName has no dot or bracket, which each of Tekton's references has.
var plainName = regexp.MustCompile(`^[-\w]+$`)

// hideFromTekton gives the command, args and env of a container that the launcher does not wrap.
// The kubelet expands them as it would the author's own text.
func hideFromTekton(command, args []string, variables []kfpvalue.EnvVar) ([]string, []string, []corev1.EnvVar) {
	escaped := false
	keep := func(name string) (string, bool) { return "$(" + name + ")", plainName.MatchString(name) }
	escape := func(text string) string {
		// A last $ would pair with that of a reference after it.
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

package sizelimit

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
)

// maxArgument is Linux's MAX_ARG_STRLEN, 32 pages, less the closing NUL. It also applies to a variable's "NAME=value".
// Nodes are assumed to have the controller's page size, unless the pod selects an architecture that may have larger
// pages.
func maxArgument(template *pod.Template) int {
	page := os.Getpagesize()
	if template != nil && slices.Contains([]string{"arm64", "ppc64le"}, template.NodeSelector[corev1.LabelArchStable]) {
		page = 64 << 10
	}
	return 32*page - 1
}

// checkPod follows Tekton in building the pod. It does not check a sidecar's arguments, since a TaskRun can succeed without its sidecar.
func checkPod(spec *tektonv1.TaskSpec, template *pod.Template, params scope) error {
	if onWindows(spec, template) {
		return nil
	}
	limit := maxArgument(template)
	whole, err := checkScripts(spec, params, limit)
	if err != nil {
		return err
	}
	for i := range spec.Steps {
		if spec.Steps[i].Ref != nil {
			continue
		}
		own, err := checkStep(merged(spec.Steps[i], spec.StepTemplate, template), stepName("step", spec.Steps[i].Name, i), params, limit)
		if err != nil {
			return err
		}
		whole.add(own)
		if whole.bytes > maxObject {
			return whole.exceeds(fmt.Sprintf("the pod, with the variables and arguments of its first %d steps,", i+1), whole.bytes, "etcd stores at most", maxObject)
		}
	}
	return nil
}

func onWindows(spec *tektonv1.TaskSpec, template *pod.Template) bool {
	isWindows := func(script string) bool { return strings.HasPrefix(strings.TrimSpace(script), "#!win") }
	return template != nil && template.NodeSelector[corev1.LabelOSStable] == string(corev1.Windows) ||
		slices.ContainsFunc(spec.Steps, func(step tektonv1.Step) bool { return isWindows(step.Script) }) ||
		slices.ContainsFunc(spec.Sidecars, func(sidecar tektonv1.Sidecar) bool { return isWindows(sidecar.Script) })
}

func stepName(kind, name string, index int) string {
	return fmt.Sprintf("%s %.253q", kind, cmp.Or(name, fmt.Sprint("unnamed-", index)))
}

// merged returns a step with what it inherits from the stepTemplate and the pod template. If two variables have the same
// name, the last counts.
func merged(step tektonv1.Step, defaults *tektonv1.StepTemplate, template *pod.Template) tektonv1.Step {
	if defaults != nil {
		if step.Command == nil {
			step.Command = defaults.Command
		}
		if step.Args == nil {
			step.Args = defaults.Args
		}
		step.Env = slices.Concat(defaults.Env, step.Env)
	}
	if template != nil {
		step.Env = slices.Concat(step.Env, template.Env)
	}
	if step.Script != "" {
		step.Command = nil
	}
	return step
}

// checkStep returns what the step adds to the pod.
func checkStep(step tektonv1.Step, name string, params scope, limit int) (total size, err error) {
	check := func(part size, field, unit string) {
		total.add(part)
		if passed := part.bytes - part.dollars; passed > limit && err == nil {
			err = part.exceeds(field+" of "+name, passed, "Linux allows one "+unit, limit)
		}
	}
	checkList := func(field string, texts []string) {
		for i := 0; i < len(texts) && total.bytes <= maxObject; i++ {
			field := fmt.Sprintf("%s[%d]", field, i)
			for _, item := range params.expand(texts[i]) {
				check(item, field, "argument")
			}
		}
	}
	checkList("command", step.Command)
	checkList("args", step.Args)

	variables := map[string]string{}
	for _, variable := range step.Env {
		variables[variable.Name] = variable.Value
	}
	for _, variable := range slices.Sorted(maps.Keys(variables)) {
		pair := params.measure(variables[variable])
		pair.bytes += len(variable + "=")
		check(pair, fmt.Sprintf("env %.253q", variable), "variable")
	}

	// The entrypoint gets all of a step's when expressions as one argument, in JSON.
	if len(step.When) > 0 {
		when := size{json: jsonLength(step.When)}
		whenTexts(step.When, params.substituting(&when))
		when.bytes = when.json
		check(when, "when", "argument")
	}
	return total, err
}

// The shell commands with which the init container place-scripts writes one script, less its file's name and its text.
const (
	scriptCommands = `scriptfile="/tekton/scripts/-xxxxx"
touch ${scriptfile} && chmod +x ${scriptfile}
cat > ${scriptfile} << '_EOF_'

_EOF_
/tekton/bin/entrypoint decode-script "${scriptfile}"
`
	defaultShebang = "#!/bin/sh\nset -e\n"
)

// checkScripts returns the size of the one argument that carries all scripts.
func checkScripts(spec *tektonv1.TaskSpec, params scope, limit int) (size, error) {
	var total, largest size
	var largestName string
	place := func(script, file, name string) {
		text := params.measure(script)
		if text.bytes == 0 {
			return
		}
		// A script that begins with a reference may get its shebang from that.
		if start := strings.TrimSpace(script); !strings.HasPrefix(start, "#") && !strings.HasPrefix(start, "$(") {
			text.bytes += len(defaultShebang)
		}
		text.bytes = len(scriptCommands) + len(file) + base64.StdEncoding.EncodedLen(text.bytes)
		total.add(text)
		if text.bytes > largest.bytes {
			largest, largestName = text, name
		}
	}
	for i := range spec.Steps {
		place(spec.Steps[i].Script, fmt.Sprint("script-", i), stepName("step", spec.Steps[i].Name, i))
	}
	for i := range spec.Sidecars {
		place(spec.Sidecars[i].Script, fmt.Sprint("sidecar-script-", i), stepName("sidecar", spec.Sidecars[i].Name, i))
	}
	if total.bytes > limit {
		return total, total.exceeds("the script of "+largestName+", which Tekton passes in base64 together with the Task's other scripts,",
			total.bytes, "Linux allows one argument", limit)
	}
	return total, nil
}

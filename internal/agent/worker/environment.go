package worker

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/protocol"
)

// environment is a step's variables, on top of the container's.
type environment struct {
	call data.Call
	own  map[string]string
	// order has the names in own as they were written.
	order []string
}

// newEnvironment expands each value as the kubelet would, with the variables before it.
func newEnvironment(call data.Call, variables []data.Variable) *environment {
	e := &environment{call: call, own: map[string]string{}}
	for _, variable := range variables {
		e.own[variable.Name], e.order = e.expand(variable.Value), append(e.order, variable.Name)
	}
	return e
}

// expand replaces each $(NAME). Like the kubelet, it ignores the variables that only the image sets.
func (e *environment) expand(text string) string {
	expanded, _ := protocol.ExpandVariables(text, func(name string) (string, bool) { // only rest could fail
		if value, own := e.own[name]; own {
			return value, true
		}
		value, set := os.LookupEnv(name)
		fromImage := slices.Contains([]string{"PATH", "HOME", "HOSTNAME"}, name)
		return value, set && (slices.Contains(e.call.PodVariables, name) || protocol.IsServiceVariable(name) || e.call.AnyVariable && !fromImage)
	}, func(rest string) (string, error) { return rest, nil })
	return expanded
}

func (e *environment) list() []string {
	list := os.Environ()
	for _, name := range e.order {
		list = append(list, name+"="+e.own[name])
	}
	return list
}

// findProgram searches the step's own PATH, where exec.LookPath would search the agent's.
func (e *environment) findProgram(name, workingDir string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	search, own := e.own["PATH"]
	if !own {
		search = os.Getenv("PATH")
	}
	for _, dir := range filepath.SplitList(search) {
		if !filepath.IsAbs(dir) {
			dir, _ = filepath.Abs(filepath.Join(workingDir, dir)) // if that fails, it is not found there
		}
		if found, err := exec.LookPath(dir + "/" + name); err == nil {
			return found, nil
		}
	}
	return "", fmt.Errorf("the image has no program %q in its PATH", name)
}

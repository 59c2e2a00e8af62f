package data

import (
	"fmt"
	"strings"
	"time"

	"weft.dev/weft/internal/core/plan"
)

// The containers of a worker, which is a TaskRun that runs one task's steps after another's.
const (
	// InstallStep copies the agent to BinDir.
	InstallStep = "weft-install"
	// WorkerStep is the agent, in the tasks' own image.
	WorkerStep = "weft-worker"
	// StoreSidecar is there if the tasks pass files. Only it sees the store and its Secret.
	StoreSidecar = "weft-store"
)

// A worker's commands.
const (
	CommandInstallWorker = "install-worker"
	CommandWorker        = "worker"
	// CommandStore is followed by an Instruction that has only the store.
	CommandStore = "store"
)

const (
	// WorkerVariable has the worker's name, in WorkerStep.
	WorkerVariable = "WEFT_WORKER"
	// StoreSocketDir is where StoreSidecar listens.
	StoreSocketDir = "/weft/socket"
)

// Call is one attempt of a task, as a worker runs it. Tekton's references are replaced.
type Call struct {
	// Name is the attempt's name in the journal, and Path its node's.
	Name  string     `json:"name"`
	Path  string     `json:"path,omitempty"`
	Steps []CallStep `json:"steps"`
	// Timeout counts from the call's start. Zero is no limit.
	Timeout time.Duration `json:"timeout,omitempty"`
	// Results names the files in ResultsDir that Tekton would read.
	Results []string `json:"results,omitempty"`
	// EmptyDirs are the pod's, which are emptied after the call.
	EmptyDirs []string `json:"emptyDirs,omitempty"`
	// PodVariables names the variables of the pod that $(NAME) may refer to. With AnyVariable, any of the container's may.
	PodVariables []string `json:"podVariables,omitempty"`
	AnyVariable  bool     `json:"anyVariable,omitempty"`
	// Data is set if the task passes files or large values.
	Data *Instruction `json:"data,omitempty"`
}

// CallStep is one step of a Call. It has a Script, or else the program first in Command.
type CallStep struct {
	Name       string        `json:"name"`
	Script     string        `json:"script,omitempty"`
	Command    []string      `json:"command,omitempty"`
	Env        []Variable    `json:"env,omitempty"`
	WorkingDir string        `json:"workingDir,omitempty"`
	Timeout    time.Duration `json:"timeout,omitempty"`
	// Continue is onError: continue, and Skip a when that is false.
	Continue bool `json:"continue,omitempty"`
	Skip     bool `json:"skip,omitempty"`
	// Stdout names the result that gets the step's standard output.
	Stdout string `json:"stdout,omitempty"`
}

// Variable is an environment variable.
type Variable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// ExitCodeFile is where a worker puts a step's exit code. Tekton's own folder for that is read-only.
func ExitCodeFile(step string) string { return StagingDir + "/exit-code-" + step }

// CallResult is how a Call ended.
type CallResult struct {
	// Failure is empty after a success.
	Failure   string `json:"failure,omitempty"`
	ExitCode  int    `json:"exitCode,omitempty"`
	TimedOut  bool   `json:"timedOut,omitempty"`
	Cancelled bool   `json:"cancelled,omitempty"`
	// Results has the text of each of Call.Results that was written.
	Results map[string]string     `json:"results,omitempty"`
	Large   map[string]plan.Value `json:"large,omitempty"`
	// Log is the end of the log of Step, which is the one that failed or was running.
	Step string `json:"step,omitempty"`
	Log  string `json:"log,omitempty"`
	// Retire is set if the worker must take no further call, as when its log is nearly full.
	Retire bool `json:"retire,omitempty"`
}

// What is kept of the log of a step that did not succeed.
const (
	LogLines = 40
	LogBytes = 4 << 10
)

const markerPrefix = "weft-call "

// Marker is the line in a worker's log before that of each step.
func Marker(call Call, step string) string {
	return fmt.Sprintf("%s%s %s %q\n", markerPrefix, call.Name, step, call.Path)
}

// ParseMarker reads a line that Marker may have written.
func ParseMarker(line string) (call, step string, isMarker bool) {
	if !strings.HasPrefix(line, markerPrefix) {
		return "", "", false
	}
	var path string
	_, err := fmt.Sscanf(line, markerPrefix+"%s %s %q", &call, &step, &path)
	return call, step, err == nil
}

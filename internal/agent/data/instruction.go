// Package data is the agreement between the controller and the agent about a task that passes files or large values.
//
// Such a task's TaskRun has these steps:
//
//	weft-inputs    Weft's image      installs the agent in BinDir, checks the store, and fetches the inputs' archives
//	the Task's     its own images    some run under the agent: the first unpacks the inputs, and the last packs the outputs
//	weft-outputs   Weft's image      stores the outputs' archives, and hands the large results to the controller
//
// So files are read and written as the Task's own user, and only the two added steps see the store and its Secret. Those
// two take their Instruction from their arguments, and trust nothing that the Task's steps can write.
package data

import (
	"time"

	"weft.dev/weft/internal/agent/archive"
)

// The names of the added steps.
const (
	InputsStep  = "weft-inputs"
	OutputsStep = "weft-outputs"
	// UnpackStep and PackStep are added only if the Task's first or last step cannot do that.
	UnpackStep = "weft-unpack"
	PackStep   = "weft-pack"
)

// Where the steps mount their volumes.
const (
	// BinDir has the agent and its instruction. The Task's steps cannot write there.
	BinDir = "/weft/bin"
	// StagingDir has the archives on their way between an added step and a workspace.
	StagingDir = "/weft/staging"
	// WorkspacesDir has a writable mount of each workspace that an input or an output names.
	WorkspacesDir = "/weft/workspaces"
	// PrivateDir is an added step's own, for its socket and temporary files.
	PrivateDir = "/weft/private"
	// ResultsDir is Tekton's. A large result is a file there that the TaskRun does not declare.
	ResultsDir = "/tekton/results"

	// AgentFile is the agent's copy.
	AgentFile = BinDir + "/agent"
)

// ErrorResult is the result in which the agent says why it failed a TaskRun.
const ErrorResult = "weft-error"

// The variables of a step that runs under the agent.
const (
	// StepVariable is the step's position in Instruction.Steps.
	StepVariable = "WEFT_AGENT_STEP"
	// WorkingDirVariable replaces a workingDir inside an input, which the container runtime would create as root.
	WorkingDirVariable = "WEFT_AGENT_WORKING_DIR"
)

// The agent's two builds. Only the second has the libraries for buckets and registries, which make it large.
const (
	Launcher = "/ko-app/launcher"
	Transfer = "/ko-app/transfer"
)

// The agent's commands, which are its first argument.
const (
	// CommandInputs and CommandOutputs are followed by an Instruction, as package argument encodes it.
	CommandInputs  = "inputs"
	CommandOutputs = "outputs"
	// CommandStep is followed by the step's own command. CommandScript is in the #! line before the step's own script.
	CommandStep   = "step"
	CommandScript = "script"
	// CommandLink is the one command that the admission policy exec.weft.dev lets the controller run in a pod.
	CommandLink = "link"
	// CommandCheck is followed by a Check.
	CommandCheck = "check"
)

// Instruction is what the agent does for one task.
type Instruction struct {
	// Store is the artifact store's URL, if there is an archive among the inputs, or any output.
	Store     string `json:"store,omitempty"`
	Namespace string `json:"namespace,omitempty"`

	Inputs  []Input  `json:"inputs,omitempty"`
	Targets []Target `json:"targets,omitempty"`
	// InputsOverLink is set if Inputs are too large for a TaskRun, and come from the controller as JSON.
	InputsOverLink bool     `json:"inputsOverLink,omitempty"`
	Outputs        []Output `json:"outputs,omitempty"`
	LargeResults   []Result `json:"largeResults,omitempty"`
	// Steps are those between the two added ones.
	Steps []Step `json:"steps,omitempty"`

	MaxValueBytes int            `json:"maxValueBytes"`
	Limits        archive.Limits `json:"limits,omitzero"`
}

// Input is a file or a folder to put in a workspace. It has one of Archive, Value and URL.
type Input struct {
	Workspace string            `json:"workspace"`
	Path      string            `json:"path,omitempty"`
	Archive   archive.Reference `json:"archive,omitempty"`
	Value     *string           `json:"value,omitempty"`
	URL       string            `json:"url,omitempty"`
}

// Target is where one input, as its author wrote it, goes on a volume that may have older files.
type Target struct {
	Workspace string `json:"workspace"`
	Path      string `json:"path,omitempty"`
	// It stands for Count of Instruction.Inputs, from First. A list gives any number.
	First int `json:"first,omitempty"`
	Count int `json:"count,omitempty"`
}

// Output is a file or a folder to take from a workspace.
type Output struct {
	Name      string `json:"name"`
	Workspace string `json:"workspace"`
	Path      string `json:"path,omitempty"`
	URL       string `json:"url,omitempty"`
	Optional  bool   `json:"optional,omitempty"`
	Always    bool   `json:"always,omitempty"`
	// Split makes an archive of each entry of the folder. The result lists them, and goes over the link.
	Split bool `json:"split,omitempty"`
}

// The fields of each item in the result of an Output with Split.
const (
	SplitName  = "name"
	SplitFiles = "files"
)

// Result is a file in ResultsDir whose content goes over the link.
type Result struct {
	Name string     `json:"name"`
	Type ResultType `json:"type,omitempty"`
}

// ResultType says how a result's file is read. The zero value is text.
type ResultType string

// The types of a result that is JSON.
const (
	ResultArray  ResultType = "array"
	ResultObject ResultType = "object"
	ResultAny    ResultType = "any"
)

// Step is what the agent does around one step.
type Step struct {
	Name string `json:"name"`
	// Added is set for a step that Weft added only to unpack or pack. Its command is not run.
	Added  bool `json:"added,omitempty"`
	Unpack bool `json:"unpack,omitempty"`
	Pack   bool `json:"pack,omitempty"`
	// Stdout names the result that gets the step's standard output.
	Stdout string `json:"stdout,omitempty"`
	// Continued is set if Weft gave the step onError: continue, so that weft-outputs runs even if it fails. The agent then
	// skips the later steps itself, enforces Timeout, and in the end exits with the step's code.
	Continued bool          `json:"continued,omitempty"`
	Timeout   time.Duration `json:"timeout,omitempty"`
}

// String names an input in a message.
func (in Input) String() string {
	if in.Path == "" || in.Path == "." {
		return "the input of workspace " + in.Workspace
	}
	return "input " + in.Path + " of workspace " + in.Workspace
}

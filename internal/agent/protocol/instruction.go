package protocol

import (
	"weft.dev/weft/internal/agent/argument"
	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/core/plan"
)

// Instruction is all that a pod needs to run one task.
type Instruction struct {
	// Command is the container's command and then its args, as the IR has them: the launcher expands
	// placeholders, $(NAME), Concat and IfPresent. For a container with no command, put the image's entrypoint first.
	Command []string `json:"command,omitempty"`
	// EntrypointWords counts the items of Command that are the image's entrypoint, in which nothing is expanded.
	EntrypointWords int `json:"entrypointWords,omitempty"`
	// Env is the container's env. It is passed here rather than in the step, where Tekton would rewrite $(params.x).
	Env []kfpvalue.EnvVar `json:"env,omitempty"`
	// PodVariables names the variables that the pod's spec sets, and that Command refers to as $(NAME).
	PodVariables []string `json:"podVariables,omitempty"`
	// Import replaces Command for an importer that downloads to the workspace. The artifact is copied
	// to WorkspaceDir, and becomes the output "artifact", which Outputs must declare.
	Import *Artifact `json:"import,omitempty"`

	Inputs  Inputs  `json:"inputs"`
	Outputs Outputs `json:"outputs"`
	Context Context `json:"context"`

	// Directory is the URI under which the task's attempts keep their outputs, such as <root>/<run>/<task>.
	// An artifact's URI is <Directory>/<ID>/<name>.
	Directory string `json:"directory"`
	// Connection is for the bucket of Directory.
	Connection Connection `json:"connection,omitzero"`
	// ID is unique to this attempt. The install step sets it.
	ID string `json:"id,omitempty"`
	// InlineLimit bounds the result, in bytes as Tekton stores it. Zero is DefaultInlineLimit.
	InlineLimit int `json:"inlineLimit,omitempty"`
	// ForController names the outputs that the controller itself reads, as for a loop or a condition. Those that are spilled
	// also go over the link, and together must fit in LinkLimit.
	ForController []string `json:"forController,omitempty"`
	// WithMetadata names the artifacts among them whose metadata it reads too.
	WithMetadata []string `json:"withMetadata,omitempty"`
	LinkLimit    int      `json:"linkLimit,omitempty"`
}

// Inputs are a task's inputs, with defaults applied. An absent input has no entry. Any value may contain spill markers.
type Inputs struct {
	Parameters map[string]plan.Value `json:"parameters,omitempty"`
	// Defaulted names the parameters that the task did not pass, for which an IfPresent takes its Else.
	Defaulted []string `json:"defaulted,omitempty"`
	// Types are the declared types. The launcher converts a parameter to its type after it reads back spilled values.
	Types map[string]kfpvalue.Type `json:"types,omitempty"`
	// Artifacts are lists, as ParseResult returns them.
	Artifacts map[string]plan.Value `json:"artifacts,omitempty"`
}

// Outputs are what the component declares.
type Outputs struct {
	Parameters map[string]kfpvalue.Type `json:"parameters,omitempty"`
	Artifacts  map[string]Channel       `json:"artifacts,omitempty"`
}

// Channel is a declared output artifact.
type Channel struct {
	Type   ArtifactType `json:"type"`
	IsList bool         `json:"isList,omitempty"`
}

// Base is the URI of this attempt's outputs.
func (in Instruction) Base() string { return Join(in.Directory, in.ID) }

// Encode returns the instruction as a step's arguments.
func (in Instruction) Encode() ([]string, error) { return argument.Encode(in) }

// Decode reverses Encode.
func Decode(parts []string) (Instruction, error) { return argument.Decode[Instruction](parts) }

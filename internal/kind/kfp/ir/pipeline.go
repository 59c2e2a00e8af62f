// Package ir has the types that Weft reads from a compiled Kubeflow pipeline, the intermediate representation (IR), at schema
// 2.1.0. The format is protobuf's JSON: zero values are omitted and unknown keys are ignored.
package ir

import (
	"encoding/json"

	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/core/plan"
)

// Pipeline is the first document of a compiled file.
type Pipeline struct {
	Info struct {
		Name string `json:"name"`
	} `json:"pipelineInfo"`
	SchemaVersion string                `json:"schemaVersion"`
	DefaultRoot   string                `json:"defaultPipelineRoot"`
	Root          Component             `json:"root"`
	Components    map[string]*Component `json:"components"`
	Deployment    struct {
		Executors map[string]Executor `json:"executors"`
	} `json:"deploymentSpec"`
}

// Component is what a task runs: either a DAG, or the executor that ExecutorLabel names.
type Component struct {
	Inputs        Definitions `json:"inputDefinitions"`
	Outputs       Definitions `json:"outputDefinitions"`
	ExecutorLabel string      `json:"executorLabel"`
	DAG           *DAG        `json:"dag"`
}

// Definitions declare a component's inputs or outputs.
type Definitions struct {
	Parameters map[string]ParameterSpec `json:"parameters"`
	Artifacts  map[string]ArtifactSpec  `json:"artifacts"`
}

// ParameterSpec declares a parameter.
type ParameterSpec struct {
	Type     kfpvalue.Type `json:"parameterType"`
	Default  *plan.Value   `json:"defaultValue"`
	Optional bool          `json:"isOptional"`
	Literals []plan.Value  `json:"literals"`
}

// ArtifactSpec declares an artifact.
type ArtifactSpec struct {
	Type     ArtifactType `json:"artifactType"`
	IsList   bool         `json:"isArtifactList"`
	Optional bool         `json:"isOptional"`
}

// ArtifactType names an artifact's schema, such as system.Dataset.
type ArtifactType struct {
	Title   string `json:"schemaTitle,omitempty"`
	Version string `json:"schemaVersion,omitempty"`
}

// DAG is a component made of tasks.
type DAG struct {
	Tasks   map[string]*Task `json:"tasks"`
	Outputs struct {
		Parameters map[string]ParameterOutput `json:"parameters"`
		Artifacts  map[string]ArtifactOutput  `json:"artifacts"`
	} `json:"outputs"`
}

// ParameterOutput is one task's output, or that of the one branch that ran.
type ParameterOutput struct {
	From  *Selector `json:"valueFromParameter"`
	OneOf struct {
		Selectors []Selector `json:"parameterSelectors"`
	} `json:"valueFromOneof"`
}

// ArtifactOutput is the output of the one task among these that ran.
type ArtifactOutput struct {
	Selectors []Selector `json:"artifactSelectors"`
}

// Selector names an output of one of a DAG's tasks.
type Selector struct {
	Task string `json:"producerSubtask"`
	OutputKey
}

// Producer names an output of a sibling.
type Producer struct {
	Task string `json:"producerTask"`
	OutputKey
}

// OutputKey names a parameter or an artifact.
type OutputKey struct {
	Parameter string `json:"outputParameterKey"`
	Artifact  string `json:"outputArtifactKey"`
}

// Key returns whichever of the two names is set.
func (k OutputKey) Key() string { return k.Parameter + k.Artifact }

// Task is a use of a component in a DAG.
type Task struct {
	Info struct {
		Name string `json:"name"`
	} `json:"taskInfo"`
	Component struct {
		Name string `json:"name"`
	} `json:"componentRef"`
	After  []string `json:"dependentTasks"`
	Inputs struct {
		Parameters map[string]ParameterInput `json:"parameters"`
		Artifacts  map[string]ArtifactInput  `json:"artifacts"`
	} `json:"inputs"`
	Trigger struct {
		Condition string `json:"condition"`
		Strategy  string `json:"strategy"`
	} `json:"triggerPolicy"`
	ParameterIterator *Iterator `json:"parameterIterator"`
	ArtifactIterator  *Iterator `json:"artifactIterator"`
	IteratorPolicy    struct {
		Parallelism int `json:"parallelismLimit"`
	} `json:"iteratorPolicy"`
	Retry   *Retry  `json:"retryPolicy"`
	Caching Caching `json:"cachingOptions"`
}

// The values of a trigger's strategy.
const (
	AllSucceeded = "ALL_UPSTREAM_TASKS_SUCCEEDED"
	AllCompleted = "ALL_UPSTREAM_TASKS_COMPLETED"
)

// ChannelPrefix starts the names of inputs that the SDK generates to pass an outer DAG's value to an inner task.
const ChannelPrefix = "pipelinechannel--"

// ParameterInput says where a value comes from. One of the first four is set.
type ParameterInput struct {
	Runtime     *RuntimeValue `json:"runtimeValue"`
	DAGInput    string        `json:"componentInputParameter"`
	Output      *Producer     `json:"taskOutputParameter"`
	FinalStatus *Producer     `json:"taskFinalStatus"`
	Selector    string        `json:"parameterExpressionSelector"`
}

// RuntimeValue is a constant or, for an importer, the name of an input.
type RuntimeValue struct {
	Constant  *plan.Value `json:"constant"`
	Parameter string      `json:"runtimeParameter"`
}

// ArtifactInput says where a list of artifacts comes from.
type ArtifactInput struct {
	DAGInput string    `json:"componentInputArtifact"`
	Output   *Producer `json:"taskOutputArtifact"`
}

// Iterator runs a component once for each item.
type Iterator struct {
	ItemInput string `json:"itemInput"`
	Items     struct {
		Raw       string `json:"raw"`
		Parameter string `json:"inputParameter"`
		Artifact  string `json:"inputArtifact"`
	} `json:"items"`
}

// Retry is a container's retry policy, or that of the tasks in a DAG that have none. Durations read like 30s.
type Retry struct {
	Count   int      `json:"maxRetryCount"`
	Backoff string   `json:"backoffDuration"`
	Factor  *float64 `json:"backoffFactor"`
	Window  string   `json:"backoffMaxDuration"`
}

// Caching says whether a container's outputs are shared across runs.
type Caching struct {
	Enabled bool   `json:"enableCache"`
	Key     string `json:"cacheKey"`
}

// Executor is a container or an importer. Resolver and CustomJob are read only to report that they are not supported.
type Executor struct {
	Container *Container      `json:"container"`
	Importer  *Importer       `json:"importer"`
	Resolver  json.RawMessage `json:"resolver"`
	CustomJob json.RawMessage `json:"customJob"`
}

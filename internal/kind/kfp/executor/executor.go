// Package executor compiles one KFP container or importer to the body of a node.
package executor

import (
	"fmt"
	"maps"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/agent/artifactstore"
	"weft.dev/weft/internal/agent/kfpvalue"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/runclaim"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/ir"
)

// Run is what all of a run's tasks share.
type Run struct {
	// Source is the CustomRun that owns the children.
	Source *compile.Source
	// Pipeline is pipelineInfo.name.
	Pipeline string
	// JobName, JobUID and Created describe the whole KFP run. For a KFPTask, Source is only one task of that run.
	JobName, JobUID string
	Created         time.Time
	// Scheduled is the time that the run is for. Zero stands for Created.
	Scheduled time.Time
	// Root is a URI in object storage, or empty for a volume. claimRoot is set if the root names that volume. See WithRoot.
	Root      string
	claimRoot artifactstore.URL
	Config    ir.PipelineConfig
	// Workers is the size of the run's pool, or 0.
	Workers int
	// Owner, if set, owns the run's claims in place of Source.
	Owner *Owner
	// Taken names the PersistentVolumeClaims taken over from a resumed run, which this run uses instead of creating its own.
	Taken runclaim.Taken
	// Scope is the path of the enclosing DAGs and iterations. It distinguishes tasks that have the same name.
	Scope string
	// Cleanup is set for an exit task and everything nested in it.
	Cleanup bool
}

// Owner is a CustomRun in the run's namespace.
type Owner struct {
	Name string
	UID  types.UID
}

// Inputs are a task's inputs, with defaults applied. They include those that the component does not declare.
type Inputs struct{ Parameters, Artifacts map[string]plan.Value }

// Job is one task, ready to run.
type Job struct {
	Run
	// Name is the task's key in its DAG.
	Name, ComponentName string

	Component *ir.Component
	Executor  ir.Executor
	// Pod may be nil.
	Pod     *ir.Pod
	Caching ir.Caching
	Inputs  Inputs
	// Defaulted names the parameters of Inputs that the task did not pass.
	Defaulted []string
	// ForController names the outputs that the controller itself reads.
	ForController []string
	// WithMetadata names the artifacts among them whose metadata it reads too.
	WithMetadata []string
	// HasRetry is set if the task has a retry policy.
	HasRetry bool
	// Resolve reads an input of the platform spec, in the enclosing DAG.
	Resolve func(ir.ParameterInput) (value plan.Value, present bool, err error)
}

// Body compiles one attempt of the job.
func Body(job Job) plan.Body {
	if problems := checkExecutor(job.Component, job.Executor); len(problems) > 0 {
		return invalidOutcome(problems)
	}
	if job.Pod == nil {
		job.Pod = &ir.Pod{}
	}
	switch container := job.Executor.Container; {
	case container == nil:
		return job.importer()
	case container.Image == createClaimImage:
		return job.claimChange(job.claimToCreate)
	case container.Image == deleteClaimImage:
		return job.claimChange(job.claimToDelete)
	default:
		return job.container()
	}
}

// expand is Expand for the job's own fields. Referring to a declared input that has no value is an error.
func (j Job) expand(text string) (string, error) {
	inputs := make(map[string]plan.Value, len(j.Inputs.Parameters))
	for name := range j.Component.Inputs.Parameters {
		inputs[name] = kfpvalue.Null()
	}
	maps.Copy(inputs, j.Inputs.Parameters)
	return j.Expand(text, j.Name, inputs)
}

// invalidOutcome fails a task for problems that could not be found until its inputs were known.
func invalidOutcome(problems compile.Problems) plan.Outcome {
	first := problems[0]
	message := first.Message
	if first.Field != "" {
		message = first.Field + ": " + message
	}
	if len(problems) > 1 {
		message += fmt.Sprintf(" (and %d more)", len(problems)-1)
	}
	return plan.Fail(plan.ReasonInvalid, "%s", message)
}

// Expand replaces, in one pass, the placeholders whose values are known before the pod runs, and leaves the others. Referring to a
// null input, or to a missing one that starts with ir.ChannelPrefix, is an error.
func (r Run) Expand(text, task string, inputs map[string]plan.Value) (string, error) {
	context := r.context(task)
	context.TaskUUID = uuidOf(r.JobUID, r.Scope, task)
	added, limit := 0, r.Source.Settings.MaxValueBytes
	return protocol.Expand(text, func(placeholder protocol.Placeholder) (string, bool, error) {
		name, isInput := placeholder.InputParameter()
		if !isInput {
			text, known := context.Lookup(placeholder)
			return text, known, nil
		}
		value, present := inputs[name]
		if kfpvalue.IsNull(value) || !present && strings.HasPrefix(name, ir.ChannelPrefix) {
			return "", false, fmt.Errorf("its text needs %q, which has no value; pass one, or give it a default", strings.TrimPrefix(name, ir.ChannelPrefix))
		}
		if protocol.ContainsSpilled(value) {
			return "", false, tooLarge(fmt.Sprintf("input %q", name))
		}
		expansion := kfpvalue.Text(value)
		added += len(expansion)
		if added > limit {
			return "", false, fmt.Errorf("its placeholders come to more than max-value-bytes (%d); pass large data as an artifact", limit)
		}
		return expansion, present, nil
	})
}

func (r Run) context(task string) protocol.Context {
	return protocol.Context{
		JobName: r.JobName, JobResourceName: r.JobName, JobUUID: r.JobUID, Created: r.Created, Scheduled: r.Scheduled, TaskName: task, Root: r.root(),
	}
}

func tooLarge(subject string) error { return fmt.Errorf("%s: %w", subject, ErrSpilled) }

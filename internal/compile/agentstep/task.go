// Package agentstep adds the agent's steps to a TaskRun, so that an unchanged Task can pass files and large values.
// Package agent/data says what those steps do.
package agentstep

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/agent/archive"
	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/core/plan"
)

// Task is what one task passes, with every reference replaced.
type Task struct {
	Store  Store
	Inputs []data.Input
	// Targets are where those of the inputs go that a bound volume gets.
	Targets []data.Target `json:"-"`
	Outputs []data.Output
	// LargeResults names results of the Task, or of Stdout.
	LargeResults []string
	Stdout       []Stdout
}

// Stdout makes a step's standard output a result. An empty Step is the last.
type Stdout struct{ Result, Step string }

// NeedsStore reports whether the task reads or writes an archive.
func (t *Task) NeedsStore() bool {
	return len(t.Outputs) > 0 || slices.ContainsFunc(t.Inputs, func(in data.Input) bool { return in.Archive != "" })
}

// URLs returns those that the task reads and writes.
func (t *Task) URLs() (read, written []string) {
	for _, input := range t.Inputs {
		if input.URL != "" {
			read = append(read, input.URL)
		}
	}
	for _, output := range t.Outputs {
		if output.URL != "" {
			written = append(written, output.URL)
		}
	}
	return read, written
}

func (t *Task) unpacks() bool { return len(t.Inputs)+len(t.Targets) > 0 }

func (t *Task) unpacksInto(workspace string) bool {
	return slices.ContainsFunc(t.Inputs, func(input data.Input) bool { return input.Workspace == workspace }) ||
		slices.ContainsFunc(t.Targets, func(target data.Target) bool { return target.Workspace == workspace })
}

func (t *Task) sendsResults() bool {
	return len(t.LargeResults) > 0 || slices.ContainsFunc(t.Outputs, func(output data.Output) bool { return output.Split })
}

// UsesLink reports whether a step of the task waits for the controller.
func (t *Task) UsesLink() bool { return t.sendsResults() || t.inputsOverLink() }

func (t *Task) storesAfterFailure() bool {
	return slices.ContainsFunc(t.Outputs, func(output data.Output) bool { return output.Always })
}

func (t *Task) access(source *compile.Source) Access {
	read, written := t.URLs()
	return AccessTo(source.Settings, t.Store.Claim(), t.Store.URL != "" && t.Store.Claim() == "" || len(read)+len(written) > 0)
}

// inputsOverLink reports whether the inputs are too large to go in the TaskRun, which stores them several times over.
func (t *Task) inputsOverLink() bool {
	const mostInline, perInput = 64 << 10, 128
	size := 0
	for _, input := range t.Inputs {
		size += perInput + len(input.Path) + len(input.URL)
		if input.Value != nil {
			size += len(*input.Value)
		}
	}
	return size > mostInline
}

// linkGrace is how long a step may wait for a controller that is down, beyond its task's timeout.
const linkGrace = time.Hour

// Add returns a child whose TaskRun has the agent's steps. timeout is that TaskRun's. Call it after children.Inherit, whose
// computeResources it shares out.
func (t *Task) Add(source *compile.Source, child plan.Child, timeout time.Duration) plan.Child {
	// No link reaches another cluster, so there the inputs must fit in the TaskRun.
	overLink := child.Kind != children.ManifestWork && t.inputsOverLink()
	child.Link = plan.Link{Program: t.access(source).Program, Results: t.sendsResults()}
	if overLink || child.Link.Results {
		child.Link.Timeout = timeout
	}
	if overLink {
		child.Link.Inputs = func() []byte {
			encoded, _ := json.Marshal(t.Inputs) // they are plain data
			return encoded
		}
	}
	build := child.Build
	child.Build = func(attempt plan.Attempt) (plan.Object, error) {
		object, err := build(attempt)
		if err != nil {
			return nil, err
		}
		inner := object
		if sent, remote := object.(*children.Remote); remote {
			inner = sent.Object
		}
		run := &inner.(*tektonv1.TaskRun).Spec
		if child.Link.Timeout > 0 {
			run.Timeout = &metav1.Duration{Duration: timeout + linkGrace}
		}
		return object, t.rewrite(source, run, overLink)
	}
	return child
}

func (t *Task) instruction(source *compile.Source) data.Instruction {
	settings := source.Settings
	return data.Instruction{
		Store: t.Store.URL, Namespace: source.Namespace, Outputs: t.Outputs, Targets: t.Targets, MaxValueBytes: settings.MaxValueBytes,
		Limits: archive.Limits{Bytes: int64(settings.MaxArtifactBytes), Files: settings.MaxArtifactFiles},
	}
}

// Described returns the child to fingerprint: the Task as its author wrote it, and what it passes. The agent's steps are
// no part of the work, so an upgrade of Weft causes no miss. keyed is set if a cache key stands for the URLs that it reads.
func (t *Task) Described(child plan.Child, keyed bool) plan.Child {
	build := child.Build
	child.Build = func(attempt plan.Attempt) (plan.Object, error) {
		object, err := build(attempt)
		described := &fingerprint.WithFiles{Object: object, Parts: plan.Fingerprint{}}
		byWorkspace := map[string][]data.Input{}
		for _, input := range t.Inputs {
			byWorkspace[input.Workspace] = append(byWorkspace[input.Workspace], input)
		}
		for workspace, inputs := range byWorkspace {
			described.Parts["an input of workspace "+workspace] = fingerprint.Hash(inputs)
			described.Written = append(described.Written, workspace)
		}
		if len(t.Outputs)+len(t.Stdout) > 0 {
			described.Parts["the outputs"] = fingerprint.Hash(Task{Outputs: t.Outputs, Stdout: t.Stdout})
		}
		// A success from before the field was set may have lost the result.
		if len(t.LargeResults) > 0 {
			described.Parts["largeResults"] = fingerprint.Hash(slices.Sorted(slices.Values(t.LargeResults)))
		}
		if len(t.Outputs) > 0 {
			described.Store, described.Parts[StorePart] = t.Store.URL, fingerprint.Hash(t.Store.URL)
		}
		read, written := t.URLs()
		if keyed {
			read = nil
		}
		for _, url := range slices.Concat(read, written) {
			described.Parts[fmt.Sprintf("the files at %.253s", url)] = plan.Unknown
		}
		return described, err
	}
	return child
}

// StorePart is the part of a fingerprint that has the hash of a store's URL.
const StorePart = "the artifact store"

// WhyNotCacheable says why the cache cannot vouch for the task, or returns "".
func (t *Task) WhyNotCacheable(keyed bool) string {
	switch read, _ := t.URLs(); {
	case len(t.Outputs) > 0 && t.Store.OwnClaim != nil:
		return "its outputs are on the run's own claim, which is deleted with the run; set artifactStore in the Graph, such as claim://NAME or s3://BUCKET"
	case len(read) > 0 && !keyed:
		return fmt.Sprintf("the files at %.253s may have changed; put their version in cache.key", read[0])
	default:
		return ""
	}
}

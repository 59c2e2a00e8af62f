package fingerprint

import (
	"slices"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/core/plan"
)

// Mounts finds the folders of PersistentVolumeClaims that are mounted by work which is not a node of the run.
type Mounts struct {
	Namespace string
	// Answer returns a named definition, and nil for any other request.
	Answer func(plan.Request) []byte
}

func (m Mounts) newCollector() *collector {
	return &collector{namespace: m.Namespace, facts: plan.Facts{Answer: m.Answer}, Description: plan.Description{Fingerprint: plan.Fingerprint{}}}
}

// OfTaskRun returns the mounts of a TaskRun.
func (m Mounts) OfTaskRun(run *tektonv1.TaskRun) []plan.Mount {
	c := m.newCollector()
	c.addChild(run)
	return c.Mounts
}

// OfPipelineTask returns the mounts that a task of a PipelineRun will have. params are those that its Pipeline declares.
func (m Mounts) OfPipelineTask(run *tektonv1.PipelineRun, params tektonv1.ParamSpecs, task tektonv1.PipelineTask) []plan.Mount {
	c := m.newCollector()
	c.addOutlinedTask(outlinesOf([]tektonv1.PipelineTask{task})[0], c.pipelineScope(run).withDefaults(declared(params)))
	return c.Mounts
}

// WorkspaceMounts returns the workspaces of a run whose tasks cannot be seen.
func WorkspaceMounts(run *v1beta1.CustomRun) []plan.Mount {
	c := new(collector)
	c.addOpaque("", c.scopeOf(nil, BindingsOf(run), "", nil))
	return c.Mounts
}

// Uncovered names an image, a ConfigMap or a claim that a finished TaskRun used but that its description lacks, or
// returns "". That happens when a resolver fetched the Task, since only the TaskRun's status then shows it.
func Uncovered(run *tektonv1.TaskRun, described plan.Description, cache *plan.Cache) string {
	c := Mounts{Namespace: run.Namespace, Answer: func(plan.Request) []byte { return []byte(`{"unreadable": true}`) }}.newCollector()
	resolved := *run
	c.cache, resolved.Spec.TaskSpec = cache, run.Status.TaskSpec
	c.addChild(&resolved)
	for _, claim := range c.volumeClaims {
		if !slices.ContainsFunc(described.Mounts, func(mount plan.Mount) bool { return mount.Claim == claim }) {
			c.Fingerprint[prefixVolumeClaim+claim] = plan.Unknown
		}
	}
	for _, part := range c.finish().Fingerprint.Unknowns(nil) {
		if described.Fingerprint[part] == "" {
			return part
		}
	}
	return ""
}

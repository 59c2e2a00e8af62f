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
	// Answer gives a named definition, and nil for any other request.
	Answer func(plan.Request) []byte
}

func (m Mounts) newCollector() *collector {
	return &collector{namespace: m.Namespace, facts: plan.Facts{Answer: m.Answer}, Description: plan.Description{Fingerprint: plan.Fingerprint{}}}
}

// OfTaskRun gives those of a TaskRun.
func (m Mounts) OfTaskRun(run *tektonv1.TaskRun) []plan.Mount {
	s := m.newCollector()
	s.addChild(run)
	return s.Mounts
}

// OfPipelineTask gives those that a task of a PipelineRun will have. params are those that its Pipeline declares.
func (m Mounts) OfPipelineTask(run *tektonv1.PipelineRun, params tektonv1.ParamSpecs, task tektonv1.PipelineTask) []plan.Mount {
	s := m.newCollector()
	s.addOutlinedTask(outlinesOf([]tektonv1.PipelineTask{task})[0], s.pipelineScope(run).withDefaults(declared(params)))
	return s.Mounts
}

// WorkspaceMounts gives the workspaces of a run whose tasks cannot be seen.
func WorkspaceMounts(run *v1beta1.CustomRun) []plan.Mount {
	s := new(collector)
	s.addOpaque("", s.scopeOf(nil, BindingsOf(run), "", nil))
	return s.Mounts
}

// Uncovered names an image, a ConfigMap or a claim that a finished TaskRun used and its description lacks, or nothing if there is none.
// That happens where a resolver fetched the Task, which only the TaskRun's status then shows.
func Uncovered(run *tektonv1.TaskRun, described plan.Description, cache *plan.Cache) string {
	s := Mounts{Namespace: run.Namespace, Answer: func(plan.Request) []byte { return []byte(`{"unreadable": true}`) }}.newCollector()
	resolved := *run
	s.cache, resolved.Spec.TaskSpec = cache, run.Status.TaskSpec
	s.addChild(&resolved)
	for _, claim := range s.volumeClaims {
		if !slices.ContainsFunc(described.Mounts, func(mount plan.Mount) bool { return mount.Claim == claim }) {
			s.Fingerprint[prefixVolumeClaim+claim] = plan.Unknown
		}
	}
	for _, part := range s.finish().Fingerprint.Unknowns(nil) {
		if described.Fingerprint[part] == "" {
			return part
		}
	}
	return ""
}

package managedjob

import (
	"fmt"
	"strings"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/pkg/apis/jobsmanager/v1beta1"
)

// Workflow is a ManagedJob's spec, with its dependencies resolved.
type Workflow struct {
	Name string
	Spec v1beta1.ManagedJobSpec

	groups   []*group
	jobs     []*job
	barriers []*vertex
	problems compile.Problems
}

// vertex is a group, a job or a barrier (see barrierFor) in the graph of dependencies.
type vertex struct {
	*v1beta1.Item
	// key is a group's name in lower case, or a job's NodeName.
	key   string
	field string
	after []*vertex
}

type group struct {
	vertex
	jobs []*job
}

type job struct {
	vertex
	image         string
	command, args []string
	group         *group
}

// Read decodes and checks a spec. If there are problems, the Workflow contains as much as could be decoded. If name is empty, a
// dependency on a job's full name ("workflow-group-job") may have any workflow's name.
func Read(name string, spec []byte) (*Workflow, compile.Problems) {
	w := &Workflow{Name: name}
	if problems := strict.Decode(spec, &w.Spec); len(problems) > 0 {
		return w, problems
	}
	for i := range w.Spec.Groups {
		written := &w.Spec.Groups[i]
		g := &group{vertex: vertex{Item: &written.Item, key: strings.ToLower(written.Name), field: fmt.Sprintf("groups[%d]", i)}}
		for k := range written.Jobs {
			j := &written.Jobs[k]
			g.jobs = append(g.jobs, &job{
				vertex: vertex{Item: &j.Item, key: NodeName(g.Name, j.Name), field: fmt.Sprintf("%s.jobs[%d]", g.field, k)},
				image:  j.Image, command: j.Command, args: j.Args, group: g,
			})
		}
		w.groups, w.jobs = append(w.groups, g), append(w.jobs, g.jobs...)
	}
	w.checkFields()
	if len(w.problems) == 0 {
		w.link()
	}
	return w, w.problems
}

func (w *Workflow) report(field, format string, args ...any) {
	w.problems = append(w.problems, compile.Problem{Field: field, Message: fmt.Sprintf(format, args...)})
}

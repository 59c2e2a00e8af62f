package kubectl

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/internal/core/table"
	"weft.dev/weft/internal/kind/managedjob/jobprogress"
	"weft.dev/weft/pkg/apis/jobsmanager/v1beta1"
)

type palette struct{ coloured bool }

var colours = map[v1beta1.Status]table.Colour{
	v1beta1.Succeeded: table.Green, v1beta1.Running: table.Yellow, v1beta1.Failed: table.Red, v1beta1.Pending: table.Grey, v1beta1.Aborted: table.Magenta,
}

func statusText(status v1beta1.Status) string {
	return plain.Text(string(cmp.Or(status, v1beta1.Pending)))
}

func (p palette) paint(status v1beta1.Status) string {
	if p.coloured {
		return colours[status].Paint(statusText(status))
	}
	return statusText(status)
}

type branch struct {
	text     string
	branches []branch
}

func (p palette) branch(name string, status v1beta1.Status, relation string, after []string) branch {
	b := branch{text: fmt.Sprintf("%s [%s]", plain.Text(name), p.paint(status))}
	for _, other := range after {
		b.branches = append(b.branches, branch{text: relation + plain.Text(other)})
	}
	return b
}

func (p palette) tree(object *jobprogress.Object, workflow jobprogress.Workflow) string {
	root := p.branch(object.Name, object.Status, "", nil)
	for _, group := range workflow.Groups {
		b := p.branch(group.Name, group.Status, "depends on group: ", group.After)
		for _, job := range group.Jobs {
			b.branches = append(b.branches, p.branch(job.Name, job.Status, "depends on: ", job.After))
		}
		root.branches = append(root.branches, b)
	}
	var out strings.Builder
	root.draw(&out, "")
	return out.String()
}

func (b branch) draw(out *strings.Builder, indent string) {
	out.WriteString(b.text + "\n")
	for i, inner := range b.branches {
		joint, below := "├── ", "│   "
		if i == len(b.branches)-1 {
			joint, below = "└── ", "    "
		}
		out.WriteString(indent + joint)
		inner.draw(out, indent+below)
	}
}

func countJobs(workflow jobprogress.Workflow) (total int, byStatus map[v1beta1.Status]int) {
	byStatus = map[v1beta1.Status]int{}
	for _, group := range workflow.Groups {
		for _, job := range group.Jobs {
			total++
			byStatus[job.Status]++
		}
	}
	return total, byStatus
}

func (p palette) table(objects []*jobprogress.Object) string {
	// The status column has room for its longest word, so that the layout is the same from one call to the next.
	t := table.Table{Gap: 3, MinWidths: map[int]int{1: len(v1beta1.Succeeded)}}
	t.AddText("NAME", "STATUS", "GROUPS", "JOBS")
	for _, object := range objects {
		workflow := jobprogress.Outline(object)
		jobs, _ := countJobs(workflow)
		t.Add(table.Cell{Text: object.Name}, table.Cell{Text: statusText(object.Status), Colour: colours[object.Status]},
			table.Cell{Text: strconv.Itoa(len(workflow.Groups))}, table.Cell{Text: strconv.Itoa(jobs)})
	}
	return t.Render(p.coloured)
}

func (p palette) summary(object *jobprogress.Object, workflow jobprogress.Workflow) string {
	total, byStatus := countJobs(workflow)
	var out strings.Builder
	fmt.Fprintf(&out, "Name:       %s\nNamespace:  %s\nStatus:     %s\nGroups:     %d\nJobs:       %d\n",
		object.Name, object.Namespace, p.paint(object.Status), len(workflow.Groups), total)
	for _, status := range []v1beta1.Status{v1beta1.Pending, v1beta1.Running, v1beta1.Succeeded, v1beta1.Failed, v1beta1.Aborted} {
		fmt.Fprintf(&out, "  %s: %d\n", p.paint(status), byStatus[status])
	}
	return out.String()
}

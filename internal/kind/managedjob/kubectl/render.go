package managedjob

import (
	"cmp"
	"fmt"
	"strings"

	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/internal/kind/managedjob/jobprogress"
	"weft.dev/weft/pkg/apis/jobsmanager/v1beta1"
)

type palette struct{ coloured bool }

var colours = map[v1beta1.Status]int{v1beta1.Succeeded: 32, v1beta1.Running: 33, v1beta1.Failed: 31, v1beta1.Pending: 90, v1beta1.Aborted: 35}

func word(status v1beta1.Status) string { return plain.Text(string(cmp.Or(status, v1beta1.Pending))) }

func (p palette) paint(status v1beta1.Status) string {
	if code, known := colours[status]; known && p.coloured {
		return fmt.Sprintf("\x1b[%dm%s\x1b[0m", code, status)
	}
	return word(status)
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
	const statusWidth = len(v1beta1.Succeeded)
	nameWidth := len("NAME")
	for _, object := range objects {
		nameWidth = max(nameWidth, len(object.Name))
	}
	var out strings.Builder
	fmt.Fprintf(&out, "%-*s   %-*s   GROUPS   JOBS\n", nameWidth, "NAME", statusWidth, "STATUS")
	for _, object := range objects {
		workflow := jobprogress.Outline(object)
		jobs, _ := countJobs(workflow)
		// Colour codes take no room, so the status is padded by its word.
		padding := strings.Repeat(" ", max(0, statusWidth-len(word(object.Status))))
		fmt.Fprintf(&out, "%-*s   %s   %-6d   %d\n", nameWidth, object.Name, p.paint(object.Status)+padding, len(workflow.Groups), jobs)
	}
	return out.String()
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

package preview

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/internal/core/table"
)

// diagram is what Mermaid and DOT both draw. Its IDs are numbers, so no name can act as syntax.
type diagram struct {
	root  *box
	edges []edge
	count int
}

type box struct {
	id    string
	lines []string
	// dashed marks a step that is skipped, or may be.
	dashed bool
	inner  []*box
}

type edge struct {
	from, to *box
	label    string
}

func draw(root *Step) *diagram {
	d := &diagram{}
	d.root = d.box(root)
	return d
}

func (d *diagram) add(lines ...string) *box {
	const maxLine = 80
	d.count++
	b := &box{id: "n" + strconv.Itoa(d.count)}
	for _, line := range lines {
		if line != "" {
			b.lines = append(b.lines, table.Truncate(plain.Text(line), maxLine))
		}
	}
	return b
}

func (d *diagram) box(step *Step) *box {
	b := d.add(append([]string{step.Name, step.About}, step.notes()...)...)
	b.dashed = step.Skipped != "" || len(step.If) > 0
	parts := step.shown()
	byName := map[string]*box{}
	awaited := map[string]bool{}
	for _, part := range parts {
		byName[part.Name] = d.box(part)
		b.inner = append(b.inner, byName[part.Name])
		for _, name := range slices.Concat(part.After, part.AnyOf) {
			awaited[name] = true
		}
	}
	if len(parts) > 0 && step.folded() > 0 {
		b.inner = append(b.inner, d.add(fmt.Sprintf("and %d more", step.folded())))
	}

	var last, finally []*box
	for _, part := range parts {
		to := byName[part.Name]
		for _, name := range part.After {
			label := ""
			if part.Always {
				label = "always"
			}
			d.edges = append(d.edges, edge{byName[name], to, label})
		}
		for _, name := range part.AnyOf {
			d.edges = append(d.edges, edge{byName[name], to, "any"})
		}
		if part.Finally {
			finally = append(finally, to)
		} else if !awaited[part.Name] {
			last = append(last, to)
		}
	}
	for _, to := range finally {
		for _, from := range last {
			d.edges = append(d.edges, edge{from, to, "finally"})
		}
	}
	return b
}

// top returns the boxes outside any frame.
func (d *diagram) top() []*box {
	if len(d.root.inner) == 0 {
		return []*box{d.root}
	}
	return d.root.inner
}

// Mermaid draws a step as a Mermaid flowchart.
func Mermaid(root *Step) string {
	d := draw(root)
	var out strings.Builder
	out.WriteString("flowchart TD\n")
	var write func(boxes []*box, indent string)
	write = func(boxes []*box, indent string) {
		for _, b := range boxes {
			if len(b.inner) == 0 {
				fmt.Fprintf(&out, "%s%s[\"%s\"]\n", indent, b.id, joinEscaped(b.lines, "<br>", mermaidText))
			} else {
				// Mermaid leaves room for one line above a subgraph's contents.
				fmt.Fprintf(&out, "%ssubgraph %s[\"%s\"]\n", indent, b.id, joinEscaped(b.lines, " · ", mermaidText))
				write(b.inner, indent+"  ")
				fmt.Fprintf(&out, "%send\n", indent)
			}
			if b.dashed {
				fmt.Fprintf(&out, "%sstyle %s stroke-dasharray:4\n", indent, b.id)
			}
		}
	}
	write(d.top(), "  ")
	for _, e := range d.edges {
		if e.label == "" {
			fmt.Fprintf(&out, "  %s --> %s\n", e.from.id, e.to.id)
		} else {
			fmt.Fprintf(&out, "  %s -. %s .-> %s\n", e.from.id, e.label, e.to.id)
		}
	}
	return out.String()
}

// mermaidText writes all but the harmless characters as entity codes. Even inside
// quotes Mermaid reads HTML, Markdown, maths, icons and directives.
func mermaidText(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" ,.-?/…", r) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, "#%d;", r)
		}
	}
	return out.String()
}

// DOT draws a step for Graphviz.
func DOT(root *Step) string {
	d := draw(root)
	var out strings.Builder
	out.WriteString("digraph {\n  compound=true\n  node [shape=box]\n")
	var write func(boxes []*box, indent string)
	write = func(boxes []*box, indent string) {
		for _, b := range boxes {
			style := "rounded"
			if b.dashed {
				style += ",dashed"
			}
			attributes := fmt.Sprintf(`label="%s" style="%s"`, joinEscaped(b.lines, `\n`, dotText.Replace), style)
			if len(b.inner) == 0 {
				fmt.Fprintf(&out, "%s%s [%s]\n", indent, b.id, attributes)
				continue
			}
			fmt.Fprintf(&out, "%ssubgraph cluster_%s {\n%s  graph [%s]\n", indent, b.id, indent, attributes)
			write(b.inner, indent+"  ")
			fmt.Fprintf(&out, "%s}\n", indent)
		}
	}
	write(d.top(), "  ")
	for _, e := range d.edges {
		// An edge joins nodes, and is then clipped to the clusters around them.
		var attributes []string
		from, to := e.from, e.to
		for len(from.inner) > 0 {
			from = from.inner[len(from.inner)-1]
		}
		for len(to.inner) > 0 {
			to = to.inner[0]
		}
		if from != e.from {
			attributes = append(attributes, "ltail=cluster_"+e.from.id)
		}
		if to != e.to {
			attributes = append(attributes, "lhead=cluster_"+e.to.id)
		}
		if e.label != "" {
			attributes = append(attributes, "style=dotted", "label="+e.label)
		}
		line := fmt.Sprintf("  %s -> %s [%s]", from.id, to.id, strings.Join(attributes, " "))
		fmt.Fprintln(&out, strings.TrimSuffix(line, " []"))
	}
	return out.String() + "}\n"
}

// Graphviz reads backslash codes and HTML entities in a quoted label.
var dotText = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;", "<", "&lt;", ">", "&gt;")

func joinEscaped(lines []string, separator string, escape func(string) string) string {
	escaped := make([]string, len(lines))
	for i, line := range lines {
		escaped[i] = escape(line)
	}
	return strings.Join(escaped, separator)
}

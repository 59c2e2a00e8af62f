package ui

import (
	"cmp"
	"context"
	"html/template"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/cli/report"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/cli/show"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plain"
	"weft.dev/weft/internal/core/plan"
)

// openRun keeps a run's replayed journal between the requests of its page.
type openRun struct {
	sync.Mutex
	*runtree.Reader
}

// withNode reads the node that a request names.
func (s *server) withNode(r *http.Request, draw func(runtree.Target, *runtree.Node) (view, error)) (view, error) {
	namespace, name := s.namespace(r), r.PathValue("name")
	cached, known := s.readers.Get(namespace + "/" + name)
	if !known {
		cached = &openRun{Reader: runtree.NewReader(s.clientIn(namespace))}
		s.readers.Add(namespace+"/"+name, cached)
	}
	open := cached.(*openRun)
	open.Lock()
	defer open.Unlock()
	run, err := open.FindRun(r.Context(), name)
	if err != nil {
		return view{}, err
	}
	t := runtree.Target{Reader: open.Reader, Run: run, Args: []string{r.URL.Query().Get("node")}}
	n, err := t.Node(r.Context())
	if err != nil {
		return view{}, err
	}
	return draw(t, n)
}

// runPage shows a run, or one of its nodes.
type runPage struct {
	Path                     []link
	Name                     string
	State                    cell
	Fields                   []field
	Causes                   []link
	MoreCauses               int
	Actions                  []action
	Params, Results, Metrics []field
	Figures                  []figure
	Drawings                 template.HTML
	Attempts, Parts, Files   grid
	Filters                  []link
	CompareURL, LogURL       string
}

func (s *server) run(r *http.Request) (view, error) {
	return s.withNode(r, func(t runtree.Target, n *runtree.Node) (view, error) {
		if err := t.LoadForDisplay(r.Context(), n, runtree.Options{}); err != nil {
			return view{}, err
		}
		at := func(path string) string { return urlOf("runs", t.Namespace, t.Run.Name, "node", path) }
		p := runPage{
			Name: plain.Text(n.Label()), Actions: actionsOf(r.Context(), t, n), Params: valueFields(paramsOf(r.Context(), t, n)), Metrics: valueFields(n.Metrics()),
			Results: valueFields(plainResults(n)), Figures: figuresOf(t, n), Files: filesOf(t, n),
		}
		for outer := n.Parent; outer != nil; outer = outer.Parent {
			// A child run's root has the path of the node that started it.
			if len(p.Path) == 0 && outer.FullPath != n.FullPath || len(p.Path) > 0 && p.Path[0].URL != at(outer.FullPath) {
				p.Path = slices.Insert(p.Path, 0, link{plain.Text(outer.Label()), at(outer.FullPath)})
			}
		}
		for _, f := range fieldsOf(show.Heading(n, s.env.Now())) {
			if f.Name == "Status" {
				p.State = f.cell
			} else if f.Name != "Run" && f.Name != "Node" {
				p.Fields = append(p.Fields, f)
			}
		}
		p.addCauses(n, at)
		if len(n.Attempts) > 1 || n.LastAttempt().Child != "" {
			p.Attempts = gridOf(show.AttemptTable(n, s.env.Now()))
		}
		var err error
		if n.IsGroup() {
			err = s.addParts(r, &p, t, n, at)
		} else if n.LastAttempt().Kind != "" || n.ReusedFrom != "" {
			// A new attempt changes the URL, and so the log starts again.
			p.LogURL = urlOf("logs", t.Namespace, t.Run.Name, "node", n.FullPath, "attempts", strconv.Itoa(len(n.Attempts)))
		}
		return view{Title: plain.Text(cmp.Or(n.FullPath, t.Run.Name)) + ": " + p.State.Text, template: "run", data: p}, err
	})
}

// addCauses links to the nodes that why names, after those that wait for a person.
func (p *runPage) addCauses(n *runtree.Node, at func(path string) string) {
	const most, longest = 10, 400
	causes := runtree.Causes(n)
	causes = slices.Concat(runtree.Filter(causes, (*runtree.Node).AwaitsApproval), runtree.Filter(causes, func(cause *runtree.Node) bool { return !cause.AwaitsApproval() }))
	if !n.Ended() {
		causes = append(runtree.Filter(n.Select((*runtree.Node).IsRootFailure), func(failed *runtree.Node) bool { return failed != n }), causes...)
	}
	for _, cause := range causes[:min(len(causes), most)] {
		if cause != n {
			p.Causes = append(p.Causes, link{plain.Clip(plain.Text(runtree.Summary(cause)), longest), at(cause.FullPath)})
		}
	}
	p.MoreCauses = max(0, len(causes)-most)
}

func (s *server) addParts(r *http.Request, p *runPage, t runtree.Target, n *runtree.Node, at func(path string) string) error {
	wanted, counts := plan.State(r.URL.Query().Get("state")), map[plan.State]int{}
	parts := runtree.Filter(n.Subnodes, func(part *runtree.Node) bool {
		counts[part.State()]++
		return wanted == "" || part.State() == wanted
	})
	if len(counts) > 1 || wanted != "" {
		p.Filters = []link{{"All", samePage(r, "state", "", "page", "")}}
		for _, state := range slices.Sorted(maps.Keys(counts)) {
			p.Filters = append(p.Filters, link{string(state) + " " + strconv.Itoa(counts[state]), samePage(r, "state", string(state), "page", "")})
		}
	}
	p.Parts = grid{Head: texts("Node", "Status", "Duration", "Attempts", "Detail"), Empty: "There are none."}
	parts, p.Parts.Pager = pageOf(r, parts)
	for _, part := range parts {
		const longest = 200
		start, end := part.Span()
		row := texts(part.Label(), string(part.State()), show.Elapsed(start, end, s.env.Now()), strconv.Itoa(len(part.Attempts)), plain.Clip(plain.Text(show.Detail(part)), longest))
		row[0].URL, row[1].Class = at(part.FullPath), strings.ToLower(string(part.State()))
		p.Parts.Rows = append(p.Parts.Rows, row)
	}
	if n.Body().IsLoop {
		p.CompareURL = urlOf("compare", t.Namespace, t.Run.Name, "node", n.FullPath)
	}
	var drawings strings.Builder
	err := report.Draw(&drawings, report.Run{Now: s.env.Now(), Root: n.Merged(), Link: at})
	p.Drawings = template.HTML(drawings.String()) // html/template has escaped it
	return err
}

// paramsOf reads a task's from its TaskRun, while that exists.
func paramsOf(ctx context.Context, t runtree.Target, n *runtree.Node) map[string]plan.Value {
	last := n.LastAttempt()
	if last.Kind != children.TaskRun {
		return n.Params()
	}
	run, err := t.Tekton.TektonV1().TaskRuns(t.Namespace).Get(ctx, last.Child, metav1.GetOptions{})
	if err != nil {
		return n.Params()
	}
	return children.ValuesOf(run.Spec.Params)
}

// plainResults leaves out KFP's artifacts, which are listed as files, and those of a loop, whose iterations are compared.
func plainResults(n *runtree.Node) map[string]plan.Value {
	if n.IsLoop && n.Parent != nil {
		return nil
	}
	results := maps.Clone(n.Results())
	maps.DeleteFunc(results, func(_ string, value plan.Value) bool { return runtree.IsChannel(value) })
	return results
}

package ui

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/cli/locks"
	"weft.dev/weft/internal/cli/runtree"
	"weft.dev/weft/internal/cli/show"
	"weft.dev/weft/pkg/apis/weft"
)

// This file has the pages that list the objects of a namespace, or of all.

type runsPage struct {
	Namespace string
	Filters   []input
	Runs      grid
}

func (s *server) runs(r *http.Request) (view, error) {
	query, namespace := r.URL.Query(), s.namespace(r)
	filter := runtree.RunFilter{Status: query.Get("status"), Definition: query.Get("definition"), Selector: query.Get("label")}
	var err error
	if filter.Since, err = time.ParseDuration(cmp.Or(query.Get("since"), "0")); err != nil {
		return view{}, fmt.Errorf("the age %q is no duration; write one such as 24h", query.Get("since"))
	}
	runs, err := filter.List(r.Context(), s.client, namespace, s.env.Now())
	if err != nil {
		return view{}, err
	}
	p := runsPage{Namespace: namespace, Runs: grid{Head: headings(append([]string{"COMPARE"}, show.RunColumns...)...)}, Filters: []input{
		{Name: "status", Label: "Status", Value: filter.Status, Options: append([]string{""}, runtree.Statuses...)},
		{Name: "definition", Label: "Definition", Value: filter.Definition}, {Name: "label", Label: "Labels", Value: filter.Selector, Example: "team=data"},
		{Name: "since", Label: "Younger than", Value: query.Get("since"), Example: "24h"},
	}}
	p.Runs.Empty = "There are no runs here. Start one with tkn weft start, or choose another namespace above."
	if filter != (runtree.RunFilter{}) {
		p.Runs.Empty = "No run matches. Clear a filter."
	}
	runs, p.Runs.Pager = pageOf(r, runs)
	for _, run := range runs {
		row := cellsOf(show.RunRow(run, s.env.Now()))
		row[1].URL = urlOf("runs", run.Namespace, run.Name)
		p.Runs.Rows = append(p.Runs.Rows, slices.Insert(row, 0, cell{Text: run.Name, Choice: run.Namespace + "/" + run.Name}))
	}
	return view{Title: "Runs", template: "runs", data: p}, nil
}

func listView(title string, g grid) view {
	return view{Title: title, template: "list", data: struct {
		Title string
		Grid  grid
	}{title, g}}
}

func (s *server) approvals(r *http.Request) (view, error) {
	approvals, err := show.ReadApprovals(r.Context(), s.client, s.namespace(r))
	g := grid{Head: texts("Namespace", "Run", "Node", "Approvers", "Message"), Empty: "Nothing waits for an approval."}
	approvals, g.Pager = pageOf(r, approvals)
	for _, a := range approvals {
		row := texts(a.Namespace, a.Run, a.Path, a.Approvers, a.Message)
		row[1].URL, row[2].URL = urlOf("runs", a.Namespace, a.Run), urlOf("runs", a.Namespace, a.Run, "node", a.Path)
		g.Rows = append(g.Rows, row)
	}
	return listView("Approvals", g), err
}

func (s *server) schedules(r *http.Request) (view, error) {
	list, err := s.client.Weft.WeftV1alpha1().RunConfigurations(s.namespace(r)).List(r.Context(), metav1.ListOptions{})
	if err != nil {
		return view{}, err
	}
	columns := []string{"Runs", "Triggers", "Next times", "Last success", "Last failure"}
	g := grid{Head: texts(append([]string{"Namespace", "Name"}, columns...)...), Empty: "There is no RunConfiguration here. One runs a Graph on a schedule, or after another."}
	list.Items, g.Pager = pageOf(r, list.Items)
	for _, config := range list.Items {
		row := append(texts(config.Namespace, config.Name), make([]cell, len(columns))...)
		row[1].URL = urlOf("schedules", config.Namespace, config.Name)
		for _, f := range fieldsOf(show.ConfigurationHeading(&config, s.env.Now())) {
			if at := slices.Index(columns, f.Name); at >= 0 {
				row[2+at] = f.cell
			}
		}
		g.Rows = append(g.Rows, row)
	}
	return listView("Schedules", g), nil
}

type schedulePage struct {
	Name           string
	Fields         []field
	Actions        []action
	Requests, Runs grid
}

func (s *server) schedule(r *http.Request) (view, error) {
	const mostRuns = 100
	c := s.clientIn(s.namespace(r))
	config, err := c.ReadConfiguration(r.Context(), r.PathValue("name"))
	if err != nil {
		return view{}, err
	}
	runs, err := c.OwnedRuns(r.Context(), config, weft.RunConfigurationLabel)
	p := schedulePage{
		Name: config.Name, Fields: fieldsOf(show.ConfigurationHeading(config, s.env.Now()))[1:],
		Requests: gridOf(show.RequestTable(config)), Runs: gridOf(show.LastRuns(runs, mostRuns, s.env.Now())),
		Actions: []action{{Verb: "trigger", Label: "Run now", Question: "Start a run of " + config.Name + " now?", URL: urlOf("do", c.Namespace, config.Name), Inputs: []input{paramLines}}},
	}
	p.Runs.Empty = "It has no runs yet."
	for _, row := range p.Runs.Rows {
		row[0].URL = urlOf("runs", c.Namespace, row[0].Text)
	}
	return view{Title: config.Name, template: "schedule", data: p}, err
}

func (s *server) locks(r *http.Request) (view, error) {
	semaphores, err := s.client.Weft.WeftV1alpha1().Semaphores(s.namespace(r)).List(r.Context(), metav1.ListOptions{})
	if err != nil {
		return view{}, err
	}
	g := grid{Empty: "There is no Semaphore here. A task takes one with locks, and a Graph with concurrency."}
	for i, semaphore := range semaphores.Items {
		// The list is sorted by namespace.
		if i > 0 && semaphores.Items[i-1].Namespace == semaphore.Namespace {
			continue
		}
		found, err := locks.Read(r.Context(), s.envIn(semaphore.Namespace, nil), s.clientIn(semaphore.Namespace), nil)
		if err != nil {
			return view{}, err
		}
		own := gridOf(locks.Table(s.env, found))
		g.Head = append(texts("Namespace"), own.Head...)
		for _, row := range own.Rows {
			if last := len(row) - 1; len(row) == len(own.Head) {
				row[last-1].URL = urlOf("runs", semaphore.Namespace, row[last-1].Text)
			}
			g.Rows = append(g.Rows, append(texts(semaphore.Namespace), row...))
		}
	}
	g.Rows, g.Pager = pageOf(r, g.Rows)
	return listView("Locks", g), nil
}

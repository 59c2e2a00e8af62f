package ui

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/lru"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/cli/report"
	"weft.dev/weft/internal/cli/runtree"
)

//go:embed pages static
var files embed.FS

var templates = template.Must(template.ParseFS(files, "pages/*.html"))

type server struct {
	env    *command.Env
	client *cluster.Client
	base   string
	// readers has an openRun for each of the runs that were shown last.
	readers *lru.Cache
}

func newServer(env *command.Env, c *cluster.Client, base string) http.Handler {
	const openRuns = 4
	s := &server{env: env, client: c, base: base, readers: lru.New(openRuns)}
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", s.page("Runs", s.runs))
	mux.Handle("GET /runs/{namespace}/{name}", s.page("Runs", s.run))
	mux.Handle("GET /compare", s.page("Runs", s.compareRuns))
	mux.Handle("GET /compare/{namespace}/{name}", s.page("Runs", s.compareLoop))
	mux.Handle("GET /markdown/{namespace}/{name}", s.page("Runs", s.markdown))
	mux.Handle("GET /figures/{namespace}/{name}", s.page("Runs", s.storedFigures))
	mux.Handle("GET /approvals", s.page("Approvals", s.approvals))
	mux.Handle("GET /schedules", s.page("Schedules", s.schedules))
	mux.Handle("GET /schedules/{namespace}/{name}", s.page("Schedules", s.schedule))
	mux.Handle("GET /locks", s.page("Locks", s.locks))
	mux.HandleFunc("GET /logs/{namespace}/{name}", s.logs)
	mux.HandleFunc("GET /artifacts/{namespace}/{name}", s.download)
	mux.HandleFunc("POST /do/{namespace}/{name}", s.act)
	mux.Handle("GET /static/", http.FileServerFS(files))
	mux.HandleFunc("GET /static/report.css", func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "report.css", time.Time{}, bytes.NewReader(report.Style()))
	})
	return mux
}

// view is the content of a page.
type view struct {
	Title string
	// template names the file in pages that draws data.
	template string
	data     any
	// Still is set if the page is not to be fetched again.
	Still bool
}

// frame is what surrounds it.
type frame struct {
	view
	Base, Cluster, Section, Namespace string
	Tabs                              []link
	Body                              template.HTML
}

type link struct{ Text, URL string }

func (s *server) page(section string, read func(*http.Request) (view, error)) http.Handler {
	const patience = time.Minute
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), patience)
		defer cancel()
		content, err := read(r.WithContext(ctx))
		status := http.StatusOK
		if err != nil {
			content, status = s.failure(err, content.Still)
		}
		f := frame{view: content, Base: s.base, Cluster: s.client.Config.Host, Section: section, Namespace: s.namespace(r)}
		for _, tab := range []link{{"Runs", "./"}, {"Approvals", "approvals"}, {"Schedules", "schedules"}, {"Locks", "locks"}} {
			f.Tabs = append(f.Tabs, link{tab.Text, tab.URL + "?namespace=" + url.QueryEscape(f.Namespace)})
		}
		var body, whole bytes.Buffer
		err = templates.ExecuteTemplate(&body, content.template+".html", content.data)
		f.Body = template.HTML(body.String()) // html/template has escaped it
		if err = errors.Join(err, templates.ExecuteTemplate(&whole, "frame.html", f)); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(status)
		_, _ = whole.WriteTo(w) // the browser has gone
	})
}

// failure says what went wrong and what to do. After a 502, the script keeps the page that it has.
func (s *server) failure(err error, still bool) (view, int) {
	shown := struct{ Title, Cause, Remedy string }{"This cannot be shown", s.env.Explain(err), "Check the address, or go back."}
	status := http.StatusNotFound
	switch {
	case apierrors.IsForbidden(err):
		shown.Title, shown.Remedy, status = "You may not see this", "Choose a namespace of your own above, or ask its admin for the role view.", http.StatusForbidden
	case cluster.IsTransient(err) || apierrors.IsUnauthorized(err):
		shown.Title, shown.Remedy, status = "The cluster does not answer", "This page comes back by itself once it does.", http.StatusBadGateway
	case errors.Is(err, runtree.ErrNoRun):
		shown.Remedy = "It may have been deleted. If it is about to start, this page will show it."
	}
	return view{Title: shown.Title, template: "failure", data: shown, Still: still}, status
}

// namespace is that of the page, or else the kubeconfig's. An empty one is all of them.
func (s *server) namespace(r *http.Request) string {
	switch {
	case r.PathValue("namespace") != "":
		return r.PathValue("namespace")
	case r.URL.Query().Has("namespace"):
		return r.URL.Query().Get("namespace")
	default:
		return s.client.Namespace
	}
}

func (s *server) clientIn(namespace string) *cluster.Client {
	c := *s.client
	c.Namespace = namespace
	return &c
}

// urlOf returns the address of a page about an object, with pairs of query keys and values. Empty values are left out.
func urlOf(page, namespace, name string, pairs ...string) string {
	return withQuery(page+"/"+url.PathEscape(namespace)+"/"+url.PathEscape(name), url.Values{}, pairs...)
}

func withQuery(path string, query url.Values, pairs ...string) string {
	for ; len(pairs) > 1; pairs = pairs[2:] {
		if query.Set(pairs[0], pairs[1]); pairs[1] == "" {
			query.Del(pairs[0])
		}
	}
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

// samePage returns the address of the request, with some of its query changed.
func samePage(r *http.Request, pairs ...string) string {
	return withQuery("."+r.URL.EscapedPath(), r.URL.Query(), pairs...)
}

package cli

import (
	"bufio"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"

	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/config"
)

// visitor is a client of tkn weft ui that keeps cookies.
type visitor struct {
	tb         testing.TB
	client     *http.Client
	link, base string
}

func (term *terminal) startUI() visitor {
	printed, out := io.Pipe()
	env := command.NewEnv(nil, out, out, func() time.Time { return term.now })
	go execute(term.t.Context(), env, []string{"ui", "--no-browser", "--kubeconfig", term.kubeconfig})
	line, err := bufio.NewReader(printed).ReadString('\n')
	check(term.t, err)
	v := visitor{tb: term.t, link: strings.TrimSpace(strings.TrimPrefix(line, "Open "))}
	v.base, _, _ = strings.Cut(v.link, "?")
	return v.another()
}

func (v visitor) another() visitor {
	jar, err := cookiejar.New(nil)
	check(v.tb, err)
	v.client = &http.Client{Jar: jar}
	return v
}

// expect sends a request with pairs of headers, and returns the body.
func (v visitor) expect(status int, method, url string, headers ...string) string {
	v.tb.Helper()
	request, err := http.NewRequestWithContext(v.tb.Context(), method, url, strings.NewReader("verb=cancel"))
	check(v.tb, err)
	for ; len(headers) > 0; headers = headers[2:] {
		request.Header.Set(headers[0], headers[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := v.client.Do(request)
	check(v.tb, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if check(v.tb, err); response.StatusCode != status {
		v.tb.Errorf("%s %s with %v gave %s, want %d: %.500s", method, url, request.Header, response.Status, status, body)
	}
	return string(body)
}

func TestUIAnswersOnlyTheBrowserThatOpenedIt(t *testing.T) {
	v := perform(t, "etl.yaml", time.Second, failing()).terminal().startUI()
	v.expect(http.StatusUnauthorized, "GET", v.base)
	v.expect(http.StatusUnauthorized, "GET", v.base+"?token=")
	v.expect(http.StatusMisdirectedRequest, "GET", v.link, "Host", "example.test")
	v.expect(http.StatusOK, "GET", v.link)
	v.expect(http.StatusOK, "GET", v.link)
	v.another().expect(http.StatusUnauthorized, "GET", v.link)
	v.expect(http.StatusForbidden, "POST", v.base+"do/team/etl", "Origin", "http://127.0.0.1:1")
	v.expect(http.StatusForbidden, "POST", v.base+"do/team/etl", "Sec-Fetch-Site", "same-site")
}

func TestHostileTextStaysTextInTheUI(t *testing.T) {
	v := perform(t, "hostile.yaml", time.Minute, hostileEverywhere).terminal().startUI()
	v.expect(http.StatusOK, "GET", v.link)
	for _, page := range []string{"runs/team/hostile", "runs/team/hostile?node=each[%231]", "compare/team/hostile?node=each"} {
		if body := v.expect(http.StatusOK, "GET", v.base+page); !strings.Contains(body, "alert(1)") || strings.Contains(body, "<script>alert") {
			t.Errorf("%s loses the text, or has it as markup:\n%s", page, body)
		}
	}
}

func TestUIOutlastsTheCluster(t *testing.T) {
	s := perform(t, "etl.yaml", time.Second, failing())
	var down atomic.Bool
	v := newTerminal(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		s.ServeHTTP(w, r)
	})).startUI()
	v.expect(http.StatusOK, "GET", v.link)
	down.Store(true)
	if body := v.expect(http.StatusBadGateway, "GET", v.base); !strings.Contains(body, "comes back by itself") {
		t.Errorf("the page says:\n%s", body)
	}
	down.Store(false)
	v.expect(http.StatusOK, "GET", v.base+"runs/team/etl")
}

func TestEveryLinkOfTheUILeadsToAPage(t *testing.T) {
	links := regexp.MustCompile(`href="((?:runs|compare)/[^"]*)"`)
	for file, s := range map[string]*stage{
		"release":   perform(t, "release.yaml", time.Minute, failing("test[arm64]")),
		"pipelines": perform(t, "pipelines.yaml", time.Hour, failing("custom/test")),
	} {
		v := s.terminal().startUI()
		v.expect(http.StatusOK, "GET", v.link)
		seen := map[string]bool{}
		for pages := []string{""}; len(pages) > 0; pages = pages[1:] {
			for _, found := range links.FindAllStringSubmatch(v.expect(http.StatusOK, "GET", v.base+pages[0]), -1) {
				if page := html.UnescapeString(found[1]); !seen[page] {
					seen[page], pages = true, append(pages, page)
				}
			}
		}
		if len(seen) < 5 {
			t.Errorf("%s has only the pages %v", file, seen)
		}
	}
}

func TestUIActsOnTheClusterThatItShows(t *testing.T) {
	term := perform(t, "etl.yaml", time.Hour, failing()).terminal()
	v := term.startUI()
	v.expect(http.StatusOK, "GET", v.link)
	check(t, os.WriteFile(term.kubeconfig, nil, 0o600))
	if answer := v.expect(http.StatusOK, "POST", v.base+"do/team/etl", "Content-Type", "application/x-www-form-urlencoded"); !strings.Contains(answer, "has already") {
		t.Errorf("after a change of the kubeconfig, a cancel of a finished run gave %s", answer)
	}
}

// BenchmarkRunPage times the first page of a run of 100,000 nodes, from fetching its journal over HTTP to the last byte.
func BenchmarkRunPage(b *testing.B) {
	finished := perform(b, "hundred-thousand.yaml", 240*time.Hour, everyNthFails(997))
	open := func(b *testing.B, v visitor, progress string) {
		b.Helper()
		page := v.expect(http.StatusOK, "GET", v.base+"runs/team/wide")
		if b.ReportMetric(float64(len(page)), "bytes"); !strings.Contains(page, progress) {
			b.Fatal(page)
		}
	}
	b.Run("open", func(b *testing.B) {
		term := finished.terminal()
		term.t = b
		for b.Loop() {
			v := term.startUI()
			v.expect(http.StatusOK, "GET", v.link)
			open(b, v, "100000/100000 done")
		}
	})
	// The page was open while the journal lacked its last segments, of which each round adds one.
	b.Run("change", func(b *testing.B) {
		var shown atomic.Pointer[stage]
		rewind := func(missing int) {
			running := *finished
			running.segments, running.runs = finished.segments[:len(finished.segments)-missing], slices.Clone(finished.runs)
			running.runs[0].ResourceVersion, running.runs[0].Status = strconv.Itoa(missing), v1beta1.CustomRunStatus{}
			shown.Store(&running)
		}
		rewind(b.N + 1)
		v := newTerminal(b, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { shown.Load().ServeHTTP(w, r) })).startUI()
		v.expect(http.StatusOK, "GET", v.link)
		open(b, v, "/100000 done")
		b.ResetTimer()
		for round := range b.N {
			rewind(b.N - round)
			open(b, v, "/100000 done")
		}
	})
}

func TestResumeNamesTheParamsThatItTakes(t *testing.T) {
	v := playedWith(t, config.Defaults(), `{customSpec: {apiVersion: weft.dev/v1alpha1, kind: Graph, spec: {
  params: [{name: token, default: wrong}, {name: area, default: north}],
  tasks: [{name: inner, params: [{name: regoin, value: eu}], graphSpec: {params: [{name: region}], tasks: [{name: pause, wait: {duration: 1s}}]}}]}}}`).terminal().startUI()
	v.expect(http.StatusOK, "GET", v.link)
	page := html.UnescapeString(v.expect(http.StatusOK, "GET", v.base+"runs/team/old"))
	for _, want := range []string{"one on each line: area, token", `param "region" has no value, but "regoin" is passed`} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %q:\n%s", want, page)
		}
	}
}

package transfer

import (
	"fmt"
	"io"
	"io/fs"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

type files = map[string]string

// answer has a request ID with "301" in it, for which gocloud would say NotFound.
func answer(status int, body string) fault {
	return func(w http.ResponseWriter, _ *http.Request, _ func() *httptest.ResponseRecorder) {
		w.Header().Set("X-Amz-Request-Id", "18F3016C2D")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func hangUp(reset bool) fault {
	return func(w http.ResponseWriter, _ *http.Request, _ func() *httptest.ResponseRecorder) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			if reset {
				_ = conn.(*net.TCPConn).SetLinger(0)
			}
			_ = conn.Close()
		}
	}
}

// shortened does what was asked, and promises and sends so many halves of the answer.
func shortened(promised, sent int) fault {
	return func(w http.ResponseWriter, _ *http.Request, right func() *httptest.ResponseRecorder) {
		whole := right()
		send(w, whole, whole.Body.Len()*promised/2, whole.Body.Len()*sent/2)
	}
}

var forbid = answer(http.StatusForbidden, "<Error><Code>AccessDenied</Code></Error>")

var faults = map[string]struct {
	fault
	// passing is set if a step must get over one such answer, and arrives if the server does what was asked.
	passing, arrives bool
}{
	"a reset connection":    {fault: hangUp(true), passing: true},
	"a closed connection":   {fault: hangUp(false), passing: true},
	"503":                   {fault: answer(http.StatusServiceUnavailable, ""), passing: true},
	"429":                   {fault: answer(http.StatusTooManyRequests, ""), passing: true},
	"403":                   {fault: forbid},
	"301":                   {fault: answer(http.StatusMovedPermanently, "")},
	"a proxy's 404":         {fault: answer(http.StatusNotFound, "no backend")},
	"a proxy's page":        {fault: answer(http.StatusOK, "<html><body>Please sign in</body></html>")},
	"a proxy's JSON":        {fault: answer(http.StatusOK, `{"status": "starting"}`)},
	"a body that breaks":    {fault: shortened(2, 1), passing: true, arrives: true},
	"half of a body":        {fault: shortened(1, 1), passing: true, arrives: true},
	"headers, with no body": {fault: shortened(0, 0), passing: true, arrives: true},
}

// scenario is a task, and all that it must leave if it succeeds.
type scenario struct {
	steps
	server *fake
	before files
	// got is what the task left.
	got  func(steps) files
	want files
}

// misbehaveAtEachRequest spoils each request of a clean run, with each fault, once and then for good.
func (s scenario) misbehaveAtEachRequest(t *testing.T) {
	t.Helper()
	log.SetOutput(io.Discard)
	defer log.SetOutput(os.Stderr)
	play := func(what string, faultFor func(string, *http.Request) fault) error {
		s.server.reset(s.before, faultFor)
		pod := s.onNewDisk(t)
		defer os.RemoveAll(pod.Root)
		err := pod.run(t.Context())
		if got := s.got(pod); err == nil && !maps.Equal(got, s.want) {
			t.Errorf("%s: it succeeded with %.60q; want %.60q", what, got, s.want)
		}
		return err
	}
	check(t, play("with no fault", nil))
	_, requests := s.server.state()
	slices.Sort(requests)
	requests = slices.Compact(requests)
	t.Logf("%d requests, %d runs", len(requests), 2*len(requests)*len(faults))

	for _, request := range requests {
		for name, f := range faults {
			for _, lasting := range []bool{false, true} {
				what, struck := fmt.Sprintf("%s at %s (lasting: %t)", name, request, lasting), false
				err := play(what, func(name string, _ *http.Request) fault {
					if name != request || struck && !lasting {
						return nil
					}
					struck = true
					return f.fault
				})
				switch {
				case !lasting && err != nil && (f.passing || strings.Contains(request, "model")):
					t.Errorf("%s: it gave up: %v", what, err)
				case lasting && err == nil && !f.arrives && !s.canDoWithout(request, name):
					t.Errorf("%s: it succeeded", what)
				}
			}
		}
	}
}

// canDoWithout reports whether a task has all that it needs, though a request always meets a fault.
func (s scenario) canDoWithout(request, fault string) bool {
	isAbsent := len(s.want) == 0 && strings.HasPrefix(request, "GET /b/")
	cleansUp := strings.HasPrefix(request, "DELETE") || strings.HasPrefix(request, "HEAD") // gocloud looks before it deletes
	return cleansUp || fault == "403" && strings.Contains(request, "prefix=") && len(s.want) > 0 ||
		fault == "a proxy's 404" && isAbsent
}

// filesIn returns the files under a folder, by their paths from it.
func filesIn(t *testing.T, dir string) files {
	t.Helper()
	found := files{}
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		found[strings.TrimPrefix(path, dir+"/")] = string(content)
		return err
	}))
	return found
}

func TestADownloadIsWholeOrFails(t *testing.T) {
	folder := files{"b/data/empty": "", "b/data/part-0": "row 0\n", "b/data/part-1": "row 1\n", "b/data/sub/part-2": "row 2\n"}
	bucket := files{"20260301": "today\n", "20260301.bak": "yesterday\n", "data-2/part-0": "another's\n", "data/": "", "metrics-2": "1\n"}
	for path, content := range folder {
		bucket[strings.TrimPrefix(path, "b/")] = content
	}
	for scheme, dir := range map[string]string{"s3": "/s3", "gs": "/gcs"} {
		for key, want := range map[string]files{"data": folder, "20260301": {"b/20260301": "today\n"}, "metrics": {}} {
			t.Run(scheme+" "+key, func(t *testing.T) {
				server := startFake(t, nil)
				scenario{
					steps: install(t, server.keys(t), reader(scheme+"://b/"+key, "true")), server: server, before: bucket,
					got: func(s steps) files { return filesIn(t, s.Root+dir) }, want: want,
				}.misbehaveAtEachRequest(t)
			})
		}
	}
}

func TestAnUploadIsWholeOrFails(t *testing.T) {
	// Each library sends more than this many bytes in parts.
	for scheme, partSize := range map[string]int{"s3": 5 << 20, "gs": 16 << 20} {
		for name, test := range map[string]struct {
			script string
			want   files
		}{
			"a folder": {`mkdir "$0"; echo 1 >"$0/weights"; : >"$0/empty"`, files{"run/id/model/weights": "1\n", "run/id/model/empty": ""}},
			"in parts": {fmt.Sprintf(`head -c %d /dev/zero >"$0"; echo end >>"$0"`, partSize), files{"run/id/model": strings.Repeat("\x00", partSize) + "end\n"}},
		} {
			t.Run(scheme+" "+name, func(t *testing.T) {
				server := startFake(t, nil)
				scenario{
					steps: install(t, server.keys(t), writer(scheme+"://b/run", test.script)), server: server, want: test.want,
					got: func(steps) files {
						objects, _ := server.state()
						delete(objects, "run/id/.write-check")
						return objects
					},
				}.misbehaveAtEachRequest(t)
			})
		}
	}
}

func TestASilentServerIsGivenUp(t *testing.T) {
	for _, scheme := range []string{"s3", "gs"} {
		server := startFake(t, nil)
		server.reset(files{"data": "1"}, func(name string, _ *http.Request) fault {
			if name != "GET /b/data" {
				return nil
			}
			return func(_ http.ResponseWriter, r *http.Request, _ func() *httptest.ResponseRecorder) {
				<-r.Context().Done()
			}
		})
		s := install(t, server.keys(t), reader(scheme+"://b/data", "true"))
		s.timing.idleTimeout = 50 * time.Millisecond
		expect(t, s.run(t.Context()), "timeout")
	}
}

func TestHowLongACallIsTried(t *testing.T) {
	for p, want := range map[retryPolicy][2]time.Duration{
		defaultTiming.beforeProgram: {10 * time.Second, 20 * time.Second}, defaultTiming.afterProgram: {3 * time.Minute, 7 * time.Minute},
	} {
		var total time.Duration
		pauses := defaultTiming.backOff()
		pauses.Reset()
		for range p.maxTries - 1 {
			total += pauses.NextBackOff()
		}
		if total < want[0] || total > want[1] {
			t.Errorf("%+v pauses for %v in all; want between %v and %v", p, total, want[0], want[1])
		}
	}
}

package worker

import (
	"context"
	"crypto/rand"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/datastep"
	"weft.dev/weft/internal/agent/link"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// harness is the controller of one worker, whose pod is a folder.
type harness struct {
	*testing.T
	root, socket string
	conn         net.Conn
	last         link.Report
	ended        chan error
	stop         context.CancelFunc
}

func start(t *testing.T) *harness {
	t.Helper()
	h := &harness{T: t, root: t.TempDir(), socket: link.WorkerSocket(rand.Text()), ended: make(chan error, 1)}
	for _, dir := range []string{data.ResultsDir, data.StagingDir, "/workspace", "/tmp", "/claim"} {
		check(t, os.MkdirAll(h.root+dir, 0o777))
	}
	log, err := os.Create(h.root + "/log")
	check(t, err)
	t.Setenv("ROOT", h.root)
	t.Setenv("TMPDIR", "")
	var ctx context.Context
	ctx, h.stop = context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { h.ended <- Worker{Pod: datastep.Pod{Root: h.root}, Log: log}.Serve(ctx, h.socket) })
	t.Cleanup(serving.Wait)
	h.dial()
	return h
}

func (h *harness) dial() {
	h.Helper()
	conn, err := net.Dial("unix", h.socket)
	for tries := 0; err != nil && tries < 1000; tries++ {
		time.Sleep(10 * time.Millisecond)
		conn, err = net.Dial("unix", h.socket)
	}
	check(h.T, err)
	h.conn = conn
	h.read()
}

func (h *harness) read() link.Report {
	h.Helper()
	var err error
	h.last, err = link.ReadReport(h.conn, 1<<20)
	check(h.T, err)
	return h.last
}

func (h *harness) order(number int, call *data.Call) {
	h.Helper()
	check(h.T, link.Order{Boot: h.last.Boot, Number: number, Call: call}.Write(h.conn))
}

func (h *harness) run(call data.Call) data.CallResult {
	h.Helper()
	h.order(h.last.Number+1, &call)
	return *h.read().Result
}

func (h *harness) awaitFile(name string) {
	h.Helper()
	for tries := 0; ; tries++ {
		if _, err := os.Stat(h.root + name); err == nil {
			return
		} else if tries == 3000 {
			h.Fatal(err)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

const out = `"$ROOT` + data.ResultsDir + `/out"`

func script(scripts ...string) data.Call {
	call := data.Call{Name: "call", Results: []string{"out"}, EmptyDirs: []string{"/workspace"}}
	for i, text := range scripts {
		call.Steps = append(call.Steps, data.CallStep{Name: "s" + strconv.Itoa(i), Script: text})
	}
	return call
}

func with(call data.Call, edit func(*data.CallStep)) data.Call {
	edit(&call.Steps[0])
	return call
}

func TestHowACallEnds(t *testing.T) {
	h := start(t)
	t.Setenv("OF_POD", "pod")
	late := script("echo waiting; sleep 60")
	late.Timeout = time.Second
	variables := data.Call{Results: []string{"out"}, PodVariables: []string{"OF_POD"}, Steps: []data.CallStep{{
		Env:     []data.Variable{{Name: "A", Value: "$(OF_POD) $(B)"}, {Name: "B", Value: "b"}},
		Command: []string{"sh", "-c", `printf %s "$0" >` + out, "$(A) $$(B) $(HOME)"},
	}}}
	for name, c := range map[string]struct {
		call data.Call
		want data.CallResult
	}{
		"a result":              {script("printf one >" + out), data.CallResult{Results: map[string]string{"out": "one"}}},
		"Kubernetes' variables": {variables, data.CallResult{Results: map[string]string{"out": "pod $(B) $(B) $(HOME)"}}},
		"a step fails": {
			script("echo before; printf kept >"+out+"; exit 3", "rm "+out),
			data.CallResult{Failure: `step "s0" exited with code 3`, ExitCode: 3, Step: "s0", Log: "before\n", Results: map[string]string{"out": "kept"}},
		},
		"onError: continue": {
			with(script("exit 3", "cp $ROOT"+data.ExitCodeFile("s0")+" "+out), func(s *data.CallStep) { s.Continue = true }),
			data.CallResult{Results: map[string]string{"out": "3"}},
		},
		"a false when": {with(script("exit 3"), func(s *data.CallStep) { s.Skip = true }), data.CallResult{}},
		"a signal":     {script("kill -9 $$"), data.CallResult{Failure: `step "s0" exited with code 255, after signal: killed`, ExitCode: 255, Step: "s0"}},
		"its timeout":  {late, data.CallResult{Failure: "timed out after 1s", TimedOut: true, Step: "s0", Log: "waiting\n"}},
		"a new folder": {with(script(`basename "$(pwd)" >`+out), func(s *data.CallStep) { s.WorkingDir = "/workspace/a/b" }), data.CallResult{Results: map[string]string{"out": "b\n"}}},
		"a step's timeout, which onError does not cover": {
			with(script("sleep 60"), func(s *data.CallStep) { s.Timeout, s.Continue = 10*time.Millisecond, true }),
			data.CallResult{Failure: `step "s0" exceeded the specified timeout limit of 10ms`, ExitCode: 1, Step: "s0"},
		},
		"no such program": {
			data.Call{Steps: []data.CallStep{{Name: "s", Command: []string{"absent"}}}},
			data.CallResult{Failure: `step "s": the image has no program "absent" in its PATH`, ExitCode: 1, Step: "s"},
		},
		"a result that is too large": {script("printf %5000s >" + out), data.CallResult{
			Failure: `with result "out", its results are over Tekton's limit of 4096 bytes; in a Graph, name the large one in the task's largeResults`, ExitCode: 1, Step: "s0",
		}},
	} {
		if diff := cmp.Diff(c.want, h.run(c.call)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestACallLeavesNothingForTheNext(t *testing.T) {
	h := start(t)
	check(t, os.WriteFile(h.root+"/tmp/of-the-image", nil, 0o644))
	first := h.run(script(`cd $ROOT; mkdir -p workspace/read/only; chmod 555 workspace/read; touch workspace/.hidden tmp/file claim/kept ` + out + `
setsid sh -c 'sleep 600 & echo $! >claim/pid' & wait`))
	second := h.run(script(`cd $ROOT; ! kill -0 "$(cat claim/pid)" 2>/dev/null || echo alive; find workspace tmp claim tekton -mindepth 1 ! -name results | sort | xargs; exit 1`))
	if first.Failure != "" || first.Retire || second.Log != "claim/kept claim/pid tmp/of-the-image\n" || second.Results != nil {
		t.Errorf("the calls gave %+v and %+v", first, second)
	}
}

func TestACallRunsOnceHoweverItIsSent(t *testing.T) {
	h := start(t)
	count := script("echo ran >>$ROOT/claim/count; until test -e $ROOT/go; do sleep 0.01; done; cp $ROOT/claim/count " + out)
	h.order(1, &count)
	h.awaitFile("/claim/count")
	check(t, h.conn.Close())
	h.dial()
	for number := range 4 {
		h.order(number, &count)
		if got := h.read(); got.Number != 1 || got.Idle() {
			t.Fatalf("after call %d, it reports %+v", number, got)
		}
	}
	check(t, os.WriteFile(h.root+"/go", nil, 0o644))
	h.read()
	check(t, link.Order{Boot: "of another pod", Number: 2, Call: &count}.Write(h.conn))
	h.read()
	h.order(1, &count)
	if got := h.read(); got.Number != 1 || got.Result.Results["out"] != "ran\n" {
		t.Errorf("it reports %+v", got.Result)
	}
	check(t, link.Order{Boot: h.last.Boot, Number: 1, Close: true}.Write(h.conn))
	check(t, <-h.ended)
}

func TestACancel(t *testing.T) {
	h := start(t)
	slow := script("trap 'exit 0' TERM; touch $ROOT/began; sleep 600 & wait")
	h.order(1, &slow)
	h.awaitFile("/began")
	h.order(1, nil)
	if got := h.read().Result; !got.Cancelled {
		t.Errorf("the running call ended as %+v", got)
	}
	h.order(2, nil)
	h.read()
	h.order(2, new(script("printf ran >"+out)))
	if got := h.read().Result; !got.Cancelled {
		t.Errorf("the call that came after its cancel ended as %+v", got)
	}
}

// The call then fails with the pod's reason, such as Evicted.
func TestAWorkerThatIsStoppedReportsNothing(t *testing.T) {
	h := start(t)
	h.order(1, new(script("touch $ROOT/began; sleep 600")))
	h.awaitFile("/began")
	h.stop()
	if report, err := link.ReadReport(h.conn, 0); err == nil || <-h.ended == nil {
		t.Errorf("it reported %+v", report)
	}
}

func TestAFullLogRetiresTheWorker(t *testing.T) {
	h := start(t)
	got := h.run(script("yes | head -n 200000; printf last; exit 1"))
	if !got.Retire || got.Log != strings.Repeat("y\n", data.LogLines-1)+"last" {
		t.Errorf("got %+v", got)
	}
	h.run(script("true"))
	text, err := os.ReadFile(h.root + "/log")
	if want := "last\n" + data.Marker(script(), "s0"); err != nil || !strings.HasSuffix(string(text), want) {
		t.Errorf("the log does not end with %q: %v", want, err)
	}
}

const socketVariable = "WORKER_TEST_SOCKET"

// TestMain is also the program of a call that writes to the socket.
func TestMain(m *testing.M) {
	socket := os.Getenv(socketVariable)
	if socket == "" {
		os.Exit(m.Run())
	}
	conn, err := net.Dial("unix", socket)
	if err != nil {
		os.Exit(2)
	}
	_, _ = conn.Write([]byte("garbage"))
	if answer, _ := io.ReadAll(conn); len(answer) > 0 {
		os.Exit(3)
	}
}

func TestACallCannotUseTheSocket(t *testing.T) {
	h := start(t)
	self, err := os.Executable()
	check(t, err)
	got := h.run(data.Call{Steps: []data.CallStep{{Command: []string{self}, Env: []data.Variable{{Name: socketVariable, Value: h.socket}}}}})
	if next := h.run(script("true")); got.Failure != "" || next.Failure != "" {
		t.Errorf("the calls gave %+v and %+v", got, next)
	}
}

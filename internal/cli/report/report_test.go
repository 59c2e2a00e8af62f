package report

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func second(n int) time.Time { return time.Date(2030, 1, 31, 2, 0, n, 0, time.UTC) }

// task ran once, over the given seconds.
func task(name string, state plan.State, opened, launched, ended int, after ...string) *engine.View {
	outcome := plan.Outcome{State: state, Reason: string(state)}
	v := &engine.View{Name: name, After: after, Outcome: outcome, Running: state == ""}
	attempt := engine.AttemptView{Kind: "TaskRun", Child: "run-" + name, Opened: second(opened), Launched: second(launched), Outcome: outcome}
	if state != "" {
		attempt.Ended = second(ended)
	}
	v.Attempts = []engine.AttemptView{attempt}
	return v
}

func skip(name string, after ...string) *engine.View {
	return &engine.View{Name: name, After: after, Outcome: plan.Skip("WhenFalse", "params.full is false")}
}

func group(v *engine.View, parts ...*engine.View) *engine.View {
	v.Parts = parts
	v.Attempts[0] = engine.AttemptView{Opened: v.Attempts[0].Opened, Ended: v.Attempts[0].Ended, Outcome: v.Outcome}
	return v
}

func loop(v *engine.View, parts ...*engine.View) *engine.View {
	for _, part := range parts {
		part.Key, part.Name = part.Name, ""
	}
	v.IsLoop = true
	return group(v, parts...)
}

func final(v *engine.View) *engine.View {
	v.Final = true
	return v
}

// complete fills in the paths and counts, as the engine does.
func complete(v *engine.View) *engine.View {
	v.Counts = engine.Counts{Total: v.Unexpanded}
	if len(v.Parts) == 0 {
		is := func(s state) int {
			if stateOf(v.Outcome.State, v.Running) == s {
				return 1
			}
			return 0
		}
		v.Counts = engine.Counts{Total: 1, Running: is(running), Succeeded: is(succeeded), Failed: is(failed), Skipped: is(skipped)}
	}
	for i, part := range v.Parts {
		part.Index, part.Path = i, strings.TrimPrefix(v.Path+"/"+part.Name, "/")
		if v.IsLoop {
			part.Path = v.Path + "[" + part.Key + "]"
		}
		c := complete(part).Counts
		v.Counts.Total += c.Total
		v.Counts.Running += c.Running
		v.Counts.Succeeded += c.Succeeded
		v.Counts.Failed += c.Failed
		v.Counts.Skipped += c.Skipped
	}
	return v
}

func render(t *testing.T, name string, root *engine.View, logs map[string]string) string {
	t.Helper()
	var out strings.Builder
	if err := Write(&out, Run{Name: name, Namespace: "ci", Started: second(0), Now: second(120), Root: complete(root), Logs: logs}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func release() *engine.View {
	flaky := task("lint", plan.Failed, 10, 10, 15, "fetch")
	flaky.Attempts = append(flaky.Attempts, task("lint", plan.Succeeded, 20, 22, 30).Attempts...)
	flaky.Outcome = plan.Succeed(nil)
	broken := task("smoke", plan.Failed, 70, 70, 85, "push")
	broken.Outcome.Message, broken.Outcome.ExitCode = `"step-curl" exited with code 7`, 7
	return group(task("", plan.Failed, 0, 0, 90),
		task("fetch", plan.Succeeded, 0, 0, 10),
		flaky,
		loop(task("build", plan.Succeeded, 10, 10, 60, "fetch"),
			task("api", plan.Succeeded, 10, 10, 35), task("web", plan.Succeeded, 10, 10, 45), task("cli", plan.Succeeded, 35, 35, 60)),
		skip("docs", "lint"),
		group(task("deploy", plan.Failed, 60, 60, 85, "build", "fetch", "lint"), task("push", plan.Succeeded, 60, 62, 70), broken),
		final(task("notify", plan.Succeeded, 85, 85, 90)),
	)
}

func underWay() *engine.View {
	queued := &engine.View{Name: "c", Waiting: "a slot", Attempts: []engine.AttemptView{{Opened: second(50)}}}
	load := loop(task("load", "", 5, 5, 0, "list"), task("a", plan.Succeeded, 5, 5, 50), task("b", "", 5, 5, 0), queued)
	load.Unexpanded = 97
	return group(task("", "", 0, 0, 0), task("list", plan.Succeeded, 0, 0, 5), load,
		&engine.View{Name: "report", After: []string{"load"}, Waiting: "load to end"})
}

func TestPagesMatchTheirGoldenFiles(t *testing.T) {
	refused := &engine.View{Outcome: plan.Fail(plan.ReasonNoDefinition, `Graph "nightly" does not exist`)}
	for name, root := range map[string]*engine.View{"release": release(), "under-way": underWay(), "refused": refused} {
		t.Run(name, func(t *testing.T) {
			page := render(t, name, root, map[string]string{"deploy/smoke": "\x1b[1mGET /healthz\x1b[0m\r\n\tconnection refused\n"})
			// The style sheet is the same on every page.
			got := regexp.MustCompile(`(?s)<style>.*</style>\n`).ReplaceAllString(page, "")
			file := filepath.Join("testdata", name+".html")
			if *update {
				if err := os.WriteFile(file, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			want, err := os.ReadFile(file)
			if diff := cmp.Diff(string(want), got); err != nil || diff != "" {
				t.Errorf("%s differs (%v); run with -update if that is meant:\n%s", file, err, diff)
			}
		})
	}
}

func TestCriticalPath(t *testing.T) {
	const ok = plan.Succeeded
	for name, c := range map[string]struct {
		root *engine.View
		want []string
	}{
		"through a loop's window, a nested graph and finally": {
			release(), []string{"fetch", "build", "build[api]", "build[cli]", "deploy", "deploy/push", "deploy/smoke", "notify"},
		},
		"through a skipped task": {
			group(task("", ok, 0, 0, 9), task("a", ok, 0, 0, 4), task("other", ok, 0, 0, 3), skip("b", "a"), task("c", ok, 4, 4, 9, "b")),
			[]string{"a", "c"},
		},
		"by the dependency that let a join of any start": {
			group(task("", ok, 0, 0, 9), task("fast", ok, 0, 0, 2), task("slow", ok, 0, 0, 6), task("c", ok, 2, 2, 9, "fast", "slow")),
			[]string{"fast", "c"},
		},
		"not through iterations that took no time": {
			group(task("", ok, 0, 0, 9), loop(task("l", ok, 0, 0, 9), task("a", ok, 0, 0, 0), task("b", ok, 0, 0, 0), task("c", ok, 0, 0, 9))),
			[]string{"l", "l[c]"},
		},
		"by the task that held the slot": {
			group(task("", ok, 0, 0, 9), task("a", ok, 0, 0, 2), task("hog", ok, 0, 0, 6), task("c", ok, 2, 6, 9, "a")),
			[]string{"hog", "c"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			root := newNode(complete(c.root), nil, second(120))
			root.markCritical()
			var got []string
			root.walk(func(n *node) {
				if n.critical && n != root {
					got = append(got, n.Path)
				}
			})
			if !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestTextFromARunAddsNoMarkup(t *testing.T) {
	pageOf := func(s string) string {
		leaf := task(s, plan.Failed, 0, 0, 1)
		leaf.Outcome.Reason, leaf.Outcome.Message, leaf.Attempts[0].Kind = s, s, s
		root := group(task("", plan.Failed, 0, 0, 2),
			loop(task(s, plan.Failed, 0, 0, 1), group(task(s, plan.Failed, 0, 0, 1), leaf)),
			&engine.View{Name: s + "2", Waiting: s}, &engine.View{Name: s + "3", ReusedFrom: s})
		root.Outcome.Message = s
		return render(t, s, root, map[string]string{s + "[" + s + "]/" + s: s})
	}
	// Markup needs these characters, so a page with no more of them has no more markup.
	skeleton := func(page string) string { return regexp.MustCompile(`[^<>"']`).ReplaceAllString(page, "") }
	want := skeleton(pageOf("harmless"))
	for _, hostile := range []string{
		`<script>alert(1)</script>`, `"><img src=x onerror=alert(1)>`, `' onload='x`, `</title></svg></pre><!--`, "\x1b]0;title\a\u202e\x00",
	} {
		page := pageOf(hostile)
		if skeleton(page) != want || strings.ContainsAny(page, "\x1b\a\u202e\x00") {
			t.Errorf("%q changed the page's markup, or reached it raw", hostile)
		}
	}
	if page := pageOf("<b>&"); !strings.Contains(page, "<pre>&lt;b&gt;&amp;</pre>") {
		t.Error("the log is not shown as text")
	}
}

func TestAFailureInAGroupThatSucceededIsCalledTolerated(t *testing.T) {
	for state, want := range map[plan.State]bool{plan.Succeeded: true, plan.Failed: false} {
		root := group(task("", plan.Failed, 0, 0, 1), loop(task("load", state, 0, 0, 1), task("a", plan.Failed, 0, 0, 1)))
		if got := strings.Contains(render(t, "run", root, nil), "tolerated"); got != want {
			t.Errorf("in a loop that ended %s, tolerated is %t", state, got)
		}
	}
}

func TestPageLoadsNothing(t *testing.T) {
	if found := regexp.MustCompile(`<script|<link|src=|@import|url\([^#]|href="[^#]|ZgotmplZ`).FindString(render(t, "release", release(), nil)); found != "" {
		t.Errorf("the page holds %q", found)
	}
}

func TestTenThousandNodesFoldAndKeepTheFailure(t *testing.T) {
	many := func(count int, build func(i int, state plan.State) *engine.View) []*engine.View {
		parts := make([]*engine.View, count)
		for i := range parts {
			parts[i] = build(i, plan.Succeeded)
		}
		parts[count*7/10] = build(count*7/10, plan.Failed)
		return parts
	}
	leaf := func(i int, state plan.State) *engine.View {
		return task(fmt.Sprint("t", i), state, i/100, i/100, i/100+1)
	}
	whole := func(name string) *engine.View { return task(name, plan.Failed, 0, 0, 100) }
	for name, c := range map[string]struct {
		root *engine.View
		want string
	}{
		"a loop":       {group(whole(""), loop(whole("load"), many(10_000, leaf)...)), "load[t7000]"},
		"a wide graph": {group(whole(""), many(10_000, leaf)...), "t7000"},
		"a chain": {group(whole(""), many(10_000, func(i int, state plan.State) *engine.View {
			v := leaf(i, state)
			v.After = []string{fmt.Sprint("t", i-1)}
			return v
		})...), "t7000"},
		"a loop of graphs": {group(whole(""), loop(whole("load"), many(1000, func(i int, state plan.State) *engine.View {
			steps := many(10, func(j int, _ plan.State) *engine.View {
				return task(fmt.Sprint("s", j), plan.Succeeded, i/10, i/10, i/10+1)
			})
			steps[3].Outcome.State = state
			return group(task(fmt.Sprint("t", i), state, i/10, i/10, i/10+1), steps...)
		})...)), "load[t700]/s3"},
		"nothing but failures": {group(whole(""), loop(whole("load"), many(10_000, func(i int, _ plan.State) *engine.View {
			return leaf(i, plan.Failed)
		})...)), "load[t0]"},
	} {
		t.Run(name, func(t *testing.T) {
			page := render(t, name, c.root, nil)
			if len(page) > 200<<10 {
				t.Errorf("the page takes %d bytes", len(page))
			}
			for _, want := range []string{`<tr title="` + c.want + `: failed"`, "</b> " + c.want + " <span"} {
				if !strings.Contains(page, want) {
					t.Errorf("the page lacks %s", want)
				}
			}
		})
	}
}

func TestDuration(t *testing.T) {
	for d, want := range map[time.Duration]string{
		0: "0s", 40 * time.Millisecond: "40ms", 1234 * time.Millisecond: "1.2s", 10 * time.Minute: "10m",
		130 * time.Second: "2m10s", 2 * time.Hour: "2h", 190 * time.Minute: "3h10m",
	} {
		if got := duration(d); got != want {
			t.Errorf("duration(%s) = %s, want %s", d, got, want)
		}
	}
}

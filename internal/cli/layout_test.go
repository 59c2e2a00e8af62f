package cli

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/core/plan"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const hostile = "\x1b[2J\x1b]0;owned\a\u009b31m\r\nforged\u202e<script>alert(1)</script>"

func gives(value string) plan.Outcome {
	return plan.Succeed(map[string]plan.Value{"out": plan.Text(value)})
}

func failing(paths ...string) script {
	return func(path string, _ int) plan.Outcome {
		if slices.Contains(paths, path) {
			outcome := plan.Fail(plan.ReasonFailed, `"step-work" exited with code 3`)
			outcome.ExitCode = 3
			return outcome
		}
		return gives(fmt.Sprint(len(path)))
	}
}

func hostileEverywhere(path string, _ int) plan.Outcome {
	if path == "each[#0]" {
		return plan.Fail(plan.ReasonFailed, "%s", hostile)
	}
	return gives(hostile)
}

// expectGolden compares a transcript of commands with a file.
func (term *terminal) expectGolden(name string, commands ...string) {
	term.t.Helper()
	var transcript strings.Builder
	for _, command := range commands {
		out, errOut, code := term.run(strings.Fields(command)...)
		fmt.Fprintf(&transcript, "$ tkn weft %s\n%s", command, out)
		for line := range strings.Lines(errOut) {
			transcript.WriteString("stderr> " + line)
		}
		if code != 0 {
			fmt.Fprintf(&transcript, "exit %d\n", code)
		}
		transcript.WriteString("\n")
	}
	file := filepath.Join("testdata", name+".golden")
	if *update {
		check(term.t, os.WriteFile(file, []byte(transcript.String()), 0o600))
	}
	want, err := os.ReadFile(file)
	check(term.t, err)
	if diff := cmp.Diff(string(want), transcript.String()); diff != "" {
		term.t.Errorf("the output differs from %s, which -update rewrites (-want +got):\n%s", file, diff)
	}
}

func TestLayouts(t *testing.T) {
	for name, c := range map[string]struct {
		file     string
		length   time.Duration
		script   script
		commands []string
	}{
		"failed": {"etl.yaml", time.Hour, failing("load[212]", "load[700]"), []string{
			"list", "describe etl", "describe etl --failed", "describe --last load[#211]",
			"why etl", "why etl load[212]", "why etl notify", "why etl vacuum", "why etl list",
			"results etl list", "results etl list --name rows", "logs etl --failed", "logs etl list --attempt 4",
			"describe etl lod", "describe etl load[#1000]", "describe etl list/step", "describe etl a b",
			"cancel etl", "retry etl --failed",
		}},
		"running": {"etl.yaml", 100 * time.Second, failing("load[212]"), []string{
			"list", "describe etl", "why etl load[212]", "why etl notify", "why etl unlock", "why etl load[#999]",
			"results etl", "retry etl list", "retry etl", "scale etl list 3", "scale etl load many", "approve etl load[1]",
		}},
		"nested": {"release.yaml", time.Minute, failing("test[arm64]"), []string{
			"list", "list --nested", "describe release", "describe release build[api]", "why release build",
			"why release ship", "why release soak", "results release images", "approve release soak",
			"__complete describe rel", "__complete why release build[api]/",
		}},
		"json": {"release.yaml", time.Minute, failing("test[arm64]"), []string{
			"list -o json", "describe release build[api]/test --failed -o json", "why release ship -o yaml", "results release images -o json",
		}},
		"hostile": {"hostile.yaml", time.Minute, hostileEverywhere, []string{
			"list", "describe hostile", "describe hostile each[#1]", "why hostile each", "why hostile gate", "results hostile each[#1]",
		}},
		"resume": {"release.yaml", 2 * time.Hour, failing("images[worker]"), []string{
			"retry release --dry-run", "retry release --dry-run -o yaml", "retry release images --dry-run",
			"retry release --ignore-changes imags",
		}},
		"ten-thousand": {"ten-thousand.yaml", 24 * time.Hour, everyNthFails(97), []string{"describe grid"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			perform(t, c.file, c.length, c.script).terminal().expectGolden(name, c.commands...)
		})
	}
}

func TestSharedLayouts(t *testing.T) {
	s := &stage{t: t, now: opening.Add(time.Hour)}
	check(t, yaml.UnmarshalStrict([]byte(`
items:
  - metadata: {name: idle}
    spec: {limit: 3}
  - metadata: {name: warehouse}
    spec: {limit: 1}
    status:
      holders: [{run: etl, path: "load[orders]", since: "2030-01-31T02:58:00Z"}]
      queue:
        - {run: etl, path: "load[users]", since: "2030-01-31T02:59:00Z"}
        - {run: backup, path: dump, since: "2030-01-31T02:59:30Z"}
  - metadata: {name: concurrency-4f2a}
    spec: {limit: 1, concurrencyKey: "main\e[2J"}
    status:
      holders: [{run: ci, since: "2030-01-31T02:50:00Z"}]
`), &s.locks))
	check(t, yaml.UnmarshalStrict([]byte(`
items:
  - metadata: {name: 9c1d}
    spec: {subject: "ci/build-docs", run: ci-1, stored: "2030-01-30T02:00:00.000000Z", expires: "2030-01-31T02:00:00.000000Z"}
  - metadata: {name: 4f2a}
    spec: {subject: "ci/build[api]", run: ci-2, stored: "2030-01-31T02:00:00.000000Z", expires: "2030-02-07T02:00:00.000000Z"}
`), &s.cached))
	s.terminal().expectGolden("shared", "locks", "locks warehouse -o json", "locks other",
		"cache list", "cache list ci/build -o json", "cache list other", "cache clear", "cache empty")
}

func TestForecastGoesPastParallelism(t *testing.T) {
	// The first 20 fill the loop's window in the run that resumes.
	var first []string
	for item := range 25 {
		first = append(first, fmt.Sprintf("load[%d]", item+1))
	}
	out, errOut, _ := perform(t, "etl.yaml", time.Hour, failing(first...)).terminal().run("retry", "etl", "--dry-run")
	if want := "976 to reuse, 25 to run, 1 to skip, 3 decided later\n"; !strings.HasSuffix(out, want) {
		t.Errorf("want a last line of %q, got:\n%s%s", want, out[max(0, len(out)-500):], errOut)
	}
}

func everyNthFails(n int) script {
	launched := 0
	return func(path string, attempt int) plan.Outcome {
		if launched++; launched%n == 0 {
			return failing(path)(path, attempt)
		}
		return gives("done")
	}
}

func TestHostileTextStaysText(t *testing.T) {
	term := perform(t, "hostile.yaml", time.Minute, hostileEverywhere).terminal()
	acts := func(r rune) bool { return r != '\n' && unicode.IsControl(r) }
	for _, command := range []string{
		"describe hostile --all", "describe hostile -o json", "describe hostile -o yaml", "describe hostile each[#0]", "describe hostile gate",
		"why hostile", "why hostile each[#0] -o yaml", "results hostile each", "retry hostile gate", "describe hostile \x1b[2J",
		"__complete describe hostile each", "report hostile --html -",
	} {
		out, errOut, _ := term.run(strings.Fields(command)...)
		if strings.HasPrefix(command, "report") {
			if !strings.Contains(out, "alert(1)") || strings.Contains(out, "<script>alert") {
				t.Errorf("the page loses the message, or holds it as markup:\n%s%s", out, errOut)
			}
		} else if all := out + errOut; all == "" || strings.ContainsFunc(all, acts) || strings.Contains(all, "\nforged") && !strings.Contains(command, "yaml") {
			t.Errorf("%q printed %q", command, all)
		}
	}
}

func TestValuesSurviveAPipe(t *testing.T) {
	term := perform(t, "hostile.yaml", time.Minute, hostileEverywhere).terminal()
	if out, _, _ := term.run("results", "hostile", "each[#1]", "--name", "out"); out != hostile {
		t.Errorf("--name gave %q", out)
	}
	for format, decode := range map[string]func([]byte, any) error{
		"json": json.Unmarshal,
		"yaml": func(data []byte, into any) error { return yaml.Unmarshal(data, into) },
	} {
		out, _, _ := term.run("results", "hostile", "each[#1]", "-o", format)
		var results map[string]string
		if check(t, decode([]byte(out), &results)); results["out"] != hostile {
			t.Errorf("-o %s gave %q", format, results["out"])
		}
	}
}

func TestAllFoldsNothing(t *testing.T) {
	out, _, _ := perform(t, "etl.yaml", time.Hour, failing()).terminal().run("describe", "etl", "load", "--all")
	if got := strings.Count(out, "\n["); got != 1000 {
		t.Errorf("%d iterations are shown, of 1000", got)
	}
}

// BenchmarkDescribe times the whole command: fetching the journal over HTTP, checking it, compiling, replaying and drawing.
func BenchmarkDescribe(b *testing.B) {
	term := perform(b, "ten-thousand.yaml", 24*time.Hour, everyNthFails(97)).terminal()
	for b.Loop() {
		if out, errOut, _ := term.run("describe", "grid"); !strings.Contains(out, "10000/10000 done") {
			b.Fatal(out, errOut)
		}
	}
}

// Package cli_test runs tkn-weft's commands against real runs.
package cli_test

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"weft.dev/weft/internal/cli"
	"weft.dev/weft/test/harness"
)

// shell runs commands in a namespace of the test's own.
type shell struct {
	*harness.Namespace
	t *testing.T
}

func newShell(t *testing.T) shell {
	t.Helper()
	clients := harness.Cluster(t)
	t.Parallel()
	return shell{clients.NewNamespace(t), t}
}

type outcome struct {
	out, errOut string
	code        int
}

// pipe may be called from any goroutine.
func (s shell) pipe(in string, args ...string) outcome {
	var out, errOut strings.Builder
	args = slices.Insert(args, 0, "--kubeconfig", os.Getenv(harness.KubeconfigVariable), "-n", s.Name)
	code := cli.Main(s.t.Context(), args, strings.NewReader(in), &out, &errOut)
	return outcome{out.String(), errOut.String(), code}
}

func (s shell) try(command string) outcome { return s.pipe("", strings.Fields(command)...) }

// run gives the output of a command that must succeed, and checks that it matches each pattern.
func (s shell) run(command string, patterns ...string) string {
	s.t.Helper()
	got := s.try(command)
	if got.code != 0 {
		s.t.Fatalf("%s: exit code %d\n%s%s", command, got.code, got.out, got.errOut)
	}
	s.match(got.out, patterns...)
	return got.out
}

func (s shell) refuses(command, pattern string) {
	s.t.Helper()
	got := s.try(command)
	if got.code != 1 {
		s.t.Errorf("%s: exit code %d, want 1\n%s", command, got.code, got.out)
	}
	s.match(got.errOut, `\AError: .*`+pattern+`.*\n\z`)
}

func (s shell) match(text string, patterns ...string) {
	s.t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			s.t.Errorf("want a match of %q in:\n%s", pattern, text)
		}
	}
}

// until repeats a command until its output matches.
func (s shell) until(command, pattern string) {
	s.t.Helper()
	want := regexp.MustCompile("(?m)" + pattern)
	s.Eventually(command+" to print "+pattern, func() (bool, error) { return want.MatchString(s.try(command).out), nil })
}

// expectLines checks a command's whole output, in any order.
func (s shell) expectLines(out string, want ...string) {
	s.t.Helper()
	got := strings.Split(strings.TrimSpace(out), "\n")
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		s.t.Errorf("got:\n%s\nwant:\n%s", out, strings.Join(want, "\n"))
	}
}

func decode[T any](s shell, command string) (value T) {
	s.t.Helper()
	s.Check(json.Unmarshal([]byte(s.run(command+" -o json")), &value))
	return value
}

// startFile starts what a file in testdata holds, and gives the run's name.
func (s shell) startFile(file string) string {
	s.t.Helper()
	return strings.TrimSpace(s.run("start -o name -f testdata/" + file))
}

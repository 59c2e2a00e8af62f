package e2e

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// It needs no cluster. It fails when an upgrade of Tekton brings a new way for a TaskRun to end.
func TestEveryTaskRunReasonHasARow(t *testing.T) {
	folder, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/tektoncd/pipeline").Output()
	if err != nil {
		t.Fatalf("finding Tekton's source: %v", err)
	}
	var declared []string
	for pkg, prefix := range map[string]string{"apis/pipeline/v1": "TaskRunReason", "pod": "Reason", "reconciler/volumeclaim": "Reason"} {
		declared = append(declared, stringConstants(t, filepath.Join(strings.TrimSpace(string(folder)), "pkg", pkg), prefix)...)
	}

	hasRow := map[string]bool{}
	for _, fault := range slices.Concat(podFaults, podFaultsUnderFlags) {
		hasRow[fault.reason.String()] = true
	}
	for _, reason := range declared {
		if !hasRow[reason] && reasonsWithoutARow[reason] == "" {
			t.Errorf("Tekton has the reason %s; add a row to podFaults, or say in reasonsWithoutARow why it cannot end a run", reason)
		}
	}
	for reason := range reasonsWithoutARow {
		if hasRow[reason] || !slices.Contains(declared, reason) {
			t.Errorf("%s has a row, or Tekton no longer has it; take it out of reasonsWithoutARow", reason)
		}
	}
	for reason := range hasRow {
		if !slices.Contains(declared, reason) {
			t.Errorf("the reason %s of a row was not found in Tekton's source, so others may be missed too", reason)
		}
	}
}

// stringConstants gives the values of a package's declarations whose names have the prefix.
func stringConstants(t *testing.T, folder, prefix string) (values []string) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(folder, "*.go"))
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.ValueSpec)
			if !ok || len(spec.Values) != 1 || !strings.HasPrefix(spec.Names[0].Name, prefix) {
				continue
			}
			if literal, ok := spec.Values[0].(*ast.BasicLit); ok {
				value, err := strconv.Unquote(literal.Value)
				if err != nil {
					t.Fatalf("%s in %s: %v", spec.Names[0].Name, path, err)
				}
				values = append(values, value)
			}
		}
	}
	return values
}

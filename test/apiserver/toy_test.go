package apiserver

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// greeting is a run of the kind in testdata/toy.
func greeting(name, language string) string {
	return fmt.Sprintf(`
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: %s}
spec:
  customSpec: {apiVersion: toy.example.com/v1, kind: Greeting, spec: {language: %q}}`, name, language)
}

// TestToyKind shows that a kind with a look-up of its own takes one folder, and one line in the list of kinds.
func TestToyKind(t *testing.T) {
	needPrograms(t)
	t.Parallel()
	bin := buildWithToy(t)
	offline := func(t *testing.T, command, file string, wantCode int, want string) {
		t.Helper()
		cli := exec.CommandContext(t.Context(), filepath.Join(bin, "tkn-weft"), command, "-f", "-")
		cli.Stdin = strings.NewReader(file)
		output, err := cli.CombinedOutput()
		if cli.ProcessState.ExitCode() != wantCode || !strings.Contains(string(output), want) {
			t.Errorf("%s ended with %v, want exit code %d and %q:\n%s", command, err, wantCode, want, output)
		}
	}

	t.Run("validate reports its check", func(t *testing.T) {
		offline(t, "validate", greeting(runName, ""), 1, "language: missing; name a language, such as french")
		offline(t, "validate", greeting(runName, "french"), 0, "")
	})
	t.Run("plan uses its offline answer", func(t *testing.T) {
		offline(t, "plan", greeting(runName, "french"), 0, `prints "hello in french"`)
	})
	t.Run("the controller makes its look-up", func(t *testing.T) {
		site := newInstallation(t)
		site.applyFiles("../../config/*.yaml")
		site.startController(bin)
		w := site.server.newNamespace(t)
		w.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: phrases}, data: {french: bonjour}}")

		w.create(greeting(runName, "french"))
		child := w.awaitChild("greet")
		if got := child.Spec.TaskSpec.Steps[0].Args; !slices.Equal(got, []string{"bonjour"}) {
			t.Errorf("the child prints %q, want the ConfigMap's phrase", got)
		}
		w.end(child, success)
		w.awaitEnd("Succeeded", "")

		w.create(greeting("unknown", "latin"))
		w.eventually("the run in an unknown language to end", func() bool { return w.runNamed("unknown").IsDone() })
		got := conditionOf(w.runNamed("unknown"))
		if !got.IsFalse() || !strings.Contains(got.Message, "the phrase in latin") || !strings.Contains(got.Message, "add it to the ConfigMap") {
			t.Errorf("the run ended as %+v, want a failure with the look-up's description and its error", got)
		}
	})
}

// buildWithToy builds the controller and the CLI as if testdata/toy were internal/kind/toy, and returns their folder.
func buildWithToy(t *testing.T) string {
	t.Helper()
	check, bin := &world{T: t}, t.TempDir()
	kinds, err := filepath.Abs("../../internal/kind")
	check.must(err)

	list, longerList := filepath.Join(kinds, "all/all.go"), filepath.Join(bin, "all.go")
	text, err := os.ReadFile(list)
	check.must(err)
	withToy := strings.NewReplacer(
		"import (\n", "import (\n\ttoy \"weft.dev/weft/internal/kind/toy/descriptor\"\n",
		"kind.NewSet(\n", "kind.NewSet(\n\ttoy.Kinds,\n",
	)
	check.must(os.WriteFile(longerList, []byte(withToy.Replace(string(text))), 0o600))

	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {
		list:                               longerList,
		filepath.Join(kinds, "toy/toy.go"): "testdata/toy/toy.go",
		filepath.Join(kinds, "toy/descriptor/descriptor.go"): "testdata/toy/descriptor/descriptor.go",
	}})
	check.must(err)
	overlayFile := filepath.Join(bin, "overlay.json")
	check.must(os.WriteFile(overlayFile, overlay, 0o600))

	// The programs link faster without debugging information.
	build := exec.CommandContext(t.Context(), "go", "build", "-overlay", overlayFile, "-buildvcs=false", "-ldflags=-s -w", "-o", bin,
		"../../cmd/controller", "../../cmd/tkn-weft")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building with the toy kind: %v\n%s", err, output)
	}
	return bin
}

package cli_test

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"
)

// TestRelease follows the install page in a copy of dist/, then the tutorial, and then the uninstall steps.
func TestRelease(t *testing.T) {
	dist := os.Getenv("WEFT_RELEASE")
	if dist == "" {
		t.Skip("WEFT_RELEASE is not set; make test-release builds a release, and starts a cluster without Weft")
	}
	s := newShell(t)
	inDist := func(script string) outcome {
		ctx, cancel := context.WithTimeout(t.Context(), 6*time.Minute)
		defer cancel()
		command := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", script)
		command.Dir, command.Env, command.WaitDelay = dist, append(os.Environ(), "PATH="+dist+":"+os.Getenv("PATH")), time.Second
		out, _ := command.CombinedOutput() // the exit code is -1 if it did not start, or was killed
		return outcome{out: string(out), code: command.ProcessState.ExitCode()}
	}
	must := func(script string) string {
		t.Helper()
		got := inDist(script)
		if got.code != 0 {
			t.Fatalf("%s\nexit code %d\n%s", script, got.code, got.out)
		}
		return got.out
	}
	page := s.readFile("docs/operate/install.md")
	follow := func(heading string) {
		t.Helper()
		_, section, _ := strings.Cut(page, "\n## "+heading+"\n")
		section, _, _ = strings.Cut(section, "\n## ")
		blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1)
		if len(blocks) == 0 {
			t.Fatalf("the install page has no commands under %q", heading)
		}
		for _, block := range blocks {
			must(strings.ReplaceAll(block[1], "amd64", runtime.GOARCH))
		}
	}

	s.match(inDist("kubectl get graphs.weft.dev").out, "doesn't have a resource type")
	follow("Install a release")
	s.followTutorial(func(command string) outcome {
		return inDist(strings.Replace(command, "tkn weft", "tkn-weft", 1) + " -n " + s.Name)
	})

	must("kubectl apply -f weft-keptn.yaml && kubectl wait crd keptntaskdefinitions.lifecycle.keptn.sh --for condition=Established")
	must("kubectl apply -n " + s.Name + " -f - <<<'{apiVersion: lifecycle.keptn.sh/v1, kind: KeptnTaskDefinition, metadata: {name: theirs}, spec: {deno: {inline: {code: x}}}}'")
	follow("Uninstall")
	must("kubectl get keptntaskdefinition theirs -n " + s.Name)
	const kinds = "namespaces,crds,clusterroles,clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings,validatingwebhookconfigurations,mutatingwebhookconfigurations"
	if left := regexp.MustCompile(`(?m)^.*weft.*$`).FindAllString(strings.ReplaceAll(must("kubectl get -o name "+kinds), s.Name, ""), -1); len(left) > 0 {
		t.Errorf("these are left: %q", left)
	}
	// A finalizer of Weft's would make this wait for ever.
	must("kubectl delete customruns,taskruns --all --timeout 1m -n " + s.Name)
}

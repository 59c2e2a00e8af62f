package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"weft.dev/weft/test/harness"
)

var (
	yamlBlock = regexp.MustCompile("(?ms)^```ya?ml\n(.*?)^```")
	// A block with none of these at its top level is a fragment.
	completeKind = regexp.MustCompile(`(?m)^kind: (Graph|CustomRun|PipelineRun)\s*$`)
)

// snippet is a complete block of a page, beside the page's earlier ones, to which it may refer.
type snippet struct {
	where   string
	text    string
	earlier []string
}

func snippets(t *testing.T) []snippet {
	t.Helper()
	pages, err := filepath.Glob("../../docs/*/*.md")
	if err != nil {
		t.Fatal(err)
	}
	var found []snippet
	for _, page := range append(pages, "../../README.md") {
		data, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		var earlier []string
		for _, at := range yamlBlock.FindAllSubmatchIndex(data, -1) {
			if text := string(data[at[2]:at[3]]); completeKind.MatchString(text) {
				line := 1 + strings.Count(string(data[:at[0]]), "\n")
				found = append(found, snippet{fmt.Sprintf("%s:%d", filepath.Base(page), line), text, earlier})
				earlier = append(earlier, text)
			}
		}
	}
	if len(found) == 0 {
		t.Fatal("the docs have no complete YAML block")
	}
	return found
}

func isRun(kind string) bool { return kind == "CustomRun" || kind == "PipelineRun" }

func TestDocsRun(t *testing.T) {
	t.Parallel()
	cluster := harness.Cluster(t)
	for _, block := range snippets(t) {
		t.Run(block.where, func(t *testing.T) {
			t.Parallel()
			ns := cluster.NewNamespace(t)
			objects, err := harness.Parse(block.text)
			ns.Check(err)
			isRemote := strings.Contains(block.text, "managedBy: weft.dev/remote")
			if isRemote {
				ns.NeedTekton("v1.6")
			}
			ns.Check(ns.DryRun(objects...))
			if isRemote {
				// It needs other clusters, with which test/apiserver runs that example.
				if example, err := os.ReadFile("../../examples/multi-cluster/pipelinerun.yaml"); err != nil || !strings.HasSuffix(string(example), block.text) {
					t.Fatalf("the block is not the PipelineRun of examples/multi-cluster (%v)", err)
				}
				return
			}

			earlier, err := harness.Parse(strings.Join(block.earlier, "---\n"))
			ns.Check(err)
			for _, object := range earlier {
				if !isRun(object.GetKind()) {
					ns.ApplyObjects(object)
				}
			}
			applied := ns.ApplyObjects(objects...)
			if applied.Name("CustomRun")+applied.Name("PipelineRun") == "" {
				applied = ns.Apply(customRun("run", "customRef: "+graphRef(applied.Name("Graph"))))
			}
			for _, object := range applied {
				switch object.GetKind() {
				case "CustomRun":
					ns.SucceededCustomRun(object.GetName())
				case "PipelineRun":
					ns.SucceededPipelineRun(object.GetName())
				}
			}
		})
	}
}

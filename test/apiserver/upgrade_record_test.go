package apiserver

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// recording is the fixture that internal/run/runner's tests read.
type recording struct {
	WrittenBy string                  `json:"writtenBy"`
	Want      runEnding               `json:"want"`
	Children  map[string]plan.Outcome `json:"children"`
	Journals  []v1alpha1.Journal      `json:"journals"`
}

// record never replaces a fixture, since its worth is that an older release wrote it.
func (c *upgradeCase) record(t *testing.T, folder, commit string) {
	t.Helper()
	for name, run := range c.Fixtures {
		file := filepath.Join(folder, name+".json")
		if _, err := os.Stat(file); !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		fixture := recording{WrittenBy: commit, Want: c.Runs[run], Children: map[string]plan.Outcome{}}
		for _, child := range c.seen {
			if child.run == run {
				fixture.Children[child.name] = child.outcome
			}
		}
		journals, err := c.site.Weft.WeftV1alpha1().Journals(c.name).List(t.Context(), metav1.ListOptions{LabelSelector: weft.RunLabel + "=" + run})
		if err != nil {
			t.Fatal(err)
		}
		for _, segment := range journals.Items {
			fixture.Journals = append(fixture.Journals, v1alpha1.Journal{ObjectMeta: metav1.ObjectMeta{Name: segment.Name, Labels: segment.Labels}, Spec: segment.Spec})
		}
		data, err := json.MarshalIndent(fixture, "", "  ")
		if err := errors.Join(err, os.WriteFile(file, append(data, '\n'), 0o644)); err != nil {
			t.Fatal(err)
		}
		t.Logf("recorded %s", file)
	}
}

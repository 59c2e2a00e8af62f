package conformance

import (
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"weft.dev/weft/test/harness"
)

// examples is the folder of PipelineRun examples in the Tekton module that Weft builds with.
func examples(t *testing.T) fs.FS {
	t.Helper()
	module, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/tektoncd/pipeline").Output()
	if err != nil {
		t.Fatalf("finding Tekton's module: %v", err)
	}
	return os.DirFS(filepath.Join(strings.TrimSpace(string(module)), "examples", "v1", "pipelineruns"))
}

func yamlFiles(t *testing.T, folder fs.FS) []string {
	t.Helper()
	var files []string
	err := fs.WalkDir(folder, ".", func(file string, _ fs.DirEntry, err error) error {
		if path.Ext(file) == ".yaml" {
			files = append(files, file)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// read gives a file's objects. Generated names are fixed, so that both sides' runs have the same ones.
func read(t *testing.T, folder fs.FS, file string) harness.Objects {
	t.Helper()
	data, err := fs.ReadFile(folder, file)
	if err != nil {
		t.Fatal(err)
	}
	objects, err := harness.Parse(string(data))
	if err != nil {
		t.Fatal(err)
	}
	for i, object := range objects {
		if prefix := object.GetGenerateName(); prefix != "" {
			object.SetName(prefix + strconv.Itoa(i))
			object.SetGenerateName("")
		}
	}
	return objects
}

package datastep

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"weft.dev/weft/internal/agent/archive"
	"weft.dev/weft/internal/agent/data"
)

func TestAnInputIsNotMixedWithOlderFiles(t *testing.T) {
	// Each of items is a script that makes the output "out". Several, or none, are a list. An input with no path is only a script.
	type input struct {
		path  string
		items []string
	}
	var (
		v1, v2 = []string{"mkdir out; touch out/a out/b"}, []string{"mkdir out; touch out/a"}
		tree   = []string{"mkdir -p out/src; touch out/src/c"}
		file   = []string{"touch out"}
		two    = []string{"touch out", "touch out"}
	)
	run := func(script string) input { return input{items: []string{script}} }
	for name, c := range map[string]struct {
		inputs []input
		// files are those in the workspace after the last input, or "refused".
		files string
	}{
		"an empty volume":          {[]input{run("mkdir lost+found mount"), {".", v1}}, "a b built"},
		"a retry":                  {[]input{{".", v1}, {".", v1}}, "a b built"},
		"a file was deleted since": {[]input{{".", v1}, {".", v2}}, "refused"},
		"a task has cleaned up":    {[]input{{"src", v1}, run("rm -r src"), {"src", v2}}, "built src/a"},
		"and then the first again": {[]input{{"src", v1}, run("rm -r src"), {"src", v2}, {"src", v1}}, "refused"},
		"a folder around it since": {[]input{{"src", v1}, run("rm -r *"), {".", tree}, {"src", v1}}, "refused"},
		"a folder inside it since": {[]input{{".", tree}, run("rm -r src"), {"src", v1}, {".", tree}}, "refused"},
		"the user's own files":     {[]input{run("mkdir -p src/deep; touch src/deep/mine"), {"src", v1}}, "refused"},
		"files beside it":          {[]input{run("touch mine"), {"src", v2}}, "built mine src/a"},
		"a single file":            {[]input{run("touch mine f"), {"f", file}}, "built f mine"},
		"a file into a folder":     {[]input{run("touch mine"), {".", file}}, "built mine out"},
		"a list that is now empty": {[]input{{"all", two}, {"all", nil}}, "refused"},
		"an optional file is gone": {[]input{{"f", nil}, {"f", file}, {"f", nil}}, "refused"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := Pod{Root: t.TempDir()}
			var err error
			for _, given := range c.inputs {
				check(t, err)
				if given.path == "" {
					err = runTaskIn(t, pod, data.Instruction{}, "", given.items[0])
					continue
				}
				in := data.Instruction{Targets: []data.Target{{Workspace: "data", Path: given.path, Count: len(given.items)}}}
				for i, script := range given.items {
					item := data.Input{Workspace: "data", Path: given.path, Archive: storeOutput(t, pod, script)}
					if len(given.items) > 1 {
						item.Path += "/" + strconv.Itoa(i)
					}
					in.Inputs = append(in.Inputs, item)
				}
				err = runTaskIn(t, pod, in, "files", "touch built; find * -type f | sort | xargs")
			}
			got, _ := os.ReadFile(pod.path(data.ResultsDir, "files"))
			if err != nil && strings.Contains(err.Error(), "its volume has other files there") {
				got, err = []byte("refused"), nil
			}
			if string(got) != c.files || err != nil {
				t.Errorf("got %q, %v; want %q", got, err, c.files)
			}
		})
	}
}

// storeOutput runs a producer in another pod, and copies its archive to this one's store.
func storeOutput(t *testing.T, pod Pod, script string) archive.Reference {
	t.Helper()
	producer, err := runTask(t, outputs(data.Output{}), "", script)
	check(t, err)
	store, err := pod.openStore("claim://store", "team")
	check(t, err)
	reference, err := store.Save(t.Context(), producer.path(data.StagingDir, stagedOutputs, "out"))
	check(t, err)
	return reference
}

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
	type input struct {
		// items are scripts that each make the output "out". Several, or none, are a list.
		items   []string
		replace bool
	}
	var (
		v1, v2 = []string{"mkdir out; touch out/a out/b"}, []string{"mkdir out; touch out/a"}
		file   = []string{"touch out"}
		two    = []string{"touch out", "touch out"}
	)
	for name, c := range map[string]struct {
		path, before string
		inputs       []input
		// files are those in the workspace after the last input, or "refused".
		files string
	}{
		"an empty volume":          {"", "mkdir lost+found mount", []input{{items: v1}}, "a b built"},
		"a retry":                  {"", "true", []input{{items: v1}, {items: v1}}, "a b built"},
		"a file was deleted since": {"", "true", []input{{items: v1}, {items: v2}}, "refused"},
		"and is replaced":          {"src", "touch mine", []input{{items: v1}, {v2, true}}, "built mine src/a"},
		"and then the first again": {"src", "true", []input{{items: v1}, {v2, true}, {items: v1}}, "refused"},
		"the user's own files":     {"src", "mkdir -p src/deep; touch src/deep/mine", []input{{items: v1}}, "refused"},
		"files beside it":          {"src", "touch mine", []input{{items: v2}}, "built mine src/a"},
		"a single file":            {"f", "touch mine f", []input{{items: file}}, "built f mine"},
		"a file into a folder":     {"", "touch mine", []input{{items: file}}, "built mine out"},
		"a list that is now empty": {"all", "true", []input{{items: two}, {}}, "refused"},
		"an optional file is gone": {"f", "true", []input{{items: file}, {}}, "refused"},
		"and is deleted":           {"f", "true", []input{{items: file}, {replace: true}}, "built"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := Pod{Root: t.TempDir()}
			err := runTaskIn(t, pod, data.Instruction{}, "", c.before)
			for _, given := range c.inputs {
				check(t, err)
				in := data.Instruction{Targets: []data.Target{{Workspace: "data", Path: c.path, Replace: given.replace, Count: len(given.items)}}}
				for i, script := range given.items {
					item := data.Input{Workspace: "data", Path: c.path, Archive: storeOutput(t, pod, script)}
					if len(given.items) > 1 {
						item.Path += "/" + strconv.Itoa(i)
					}
					in.Inputs = append(in.Inputs, item)
				}
				err = runTaskIn(t, pod, in, "files", "touch built; find * -type f | sort | xargs")
			}
			got, _ := os.ReadFile(pod.path(data.ResultsDir, "files"))
			if err != nil && strings.Contains(err.Error(), "set replace: true") {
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

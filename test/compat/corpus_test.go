package compat

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"weft.dev/weft/test/harness"
)

const corpusVariable = "WEFT_CORPUS"

// corpusFile is one YAML file of the corpus. It matched if its subtest passes.
type corpusFile struct {
	// Name is the path below the corpus folder.
	Name, Path, Text string
	// OnlyApplied is set for a file that holds nothing to run.
	OnlyApplied bool

	t               *testing.T
	reason          string
	failed, skipped bool
}

// CannotRun ends the file's subtest, and has the summary say why.
func (f *corpusFile) CannotRun(reason string) {
	f.t.Helper()
	f.reason = reason
	f.t.Skip(reason)
}

var tally = struct {
	sync.Mutex
	folders map[string][]*corpusFile
}{folders: map[string][]*corpusFile{}}

// eachCorpusFile checks every YAML file below a folder of the corpus, in parallel subtests.
func eachCorpusFile(t *testing.T, folder string, check func(t *testing.T, file *corpusFile)) {
	t.Helper()
	if os.Getenv(corpusVariable) == "" {
		t.Skipf("%s is not set; set it to a folder that holds the original project's files in %s/", corpusVariable, folder)
	}
	harness.Cluster(t)
	root, found := filepath.Join(os.Getenv(corpusVariable), folder), 0
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, _ fs.DirEntry, err error) error {
		if extension := filepath.Ext(name); err != nil || !slices.Contains([]string{".yaml", ".yml", ".json"}, extension) {
			return err
		}
		path := filepath.Join(root, name)
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		found++
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			file := &corpusFile{Name: name, Path: path, Text: string(text), t: t}
			t.Cleanup(func() {
				file.failed, file.skipped = t.Failed(), t.Skipped()
				tally.Lock()
				defer tally.Unlock()
				tally.folders[folder] = append(tally.folders[folder], file)
			})
			check(t, file)
		})
		return nil
	})
	if err != nil || found == 0 {
		t.Fatalf("found %d YAML files in %s: %v", found, root, err)
	}
}

func TestMain(m *testing.M) {
	code := m.Run()
	for _, folder := range slices.Sorted(maps.Keys(tally.folders)) {
		summarize(folder, tally.folders[folder])
	}
	os.Exit(code)
}

func summarize(folder string, files []*corpusFile) {
	slices.SortFunc(files, func(a, b *corpusFile) int { return cmp.Compare(a.Name, b.Name) })
	var matched, applied, cannotRun int
	var notes string
	for _, file := range files {
		switch {
		case file.failed:
			notes += fmt.Sprintf("  %s did not match\n", file.Name)
		case file.skipped:
			cannotRun++
			notes += fmt.Sprintf("  %s could not run: %s\n", file.Name, cmp.Or(file.reason, "skipped"))
		case file.OnlyApplied:
			applied++
		default:
			matched++
		}
	}
	if applied > 0 {
		notes += fmt.Sprintf("  %d hold only definitions, which the cluster accepted\n", applied)
	}
	fmt.Printf("%s: %d files, %d ran, %d matched, %d could not run\n%s", folder, len(files), len(files)-applied-cannotRun, matched, cannotRun, notes)
}

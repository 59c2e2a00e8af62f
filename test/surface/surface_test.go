// Package surface checks that Weft keeps every name that it has offered, and records every new one. It reads them from the code and the CRDs.
package surface

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"weft.dev/weft/internal/kind/all"
)

const (
	root     = "../.."
	listFile = "testdata/offered.txt"
)

var record = flag.Bool("record", false, "add the names that "+listFile+" lacks")

// names are lines that start with their sort, such as "reason TimedOut". A line holds the type too.
type names map[string]bool

func (n names) add(format string, args ...any) { n[fmt.Sprintf(format, args...)] = true }

func TestOfferedNamesAreTheRecordedOnes(t *testing.T) {
	text, err := os.ReadFile(listFile)
	must(t, err)
	recorded := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })

	offered := names{}
	offered.addCRDs(t)
	offered.addCommands(t)
	for kind := range all.Kinds.Served() {
		offered.add("kind %s %s", kind.APIVersion, kind.Kind)
	}
	for _, p := range loadModule(t) {
		offered.addExports(p)
		offered.addWords(p)
	}

	for _, name := range recorded {
		if !offered[name] {
			t.Errorf("gone or changed: %s", name)
		}
	}
	sorted := slices.Sorted(maps.Keys(offered))
	if !*record {
		unrecorded := slices.DeleteFunc(sorted, func(name string) bool { return slices.Contains(recorded, name) })
		if len(unrecorded) > 0 {
			t.Errorf("offered but not recorded; if these are meant to stay, run make record-surface:\n%s", strings.Join(unrecorded, "\n"))
		}
	} else if !t.Failed() {
		must(t, os.WriteFile(listFile, []byte(strings.Join(sorted, "\n")+"\n"), 0o644))
	}
	t.Logf("%d names were recorded, and %d are offered", len(recorded), len(offered))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

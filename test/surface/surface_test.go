// Package surface holds Weft to the names that it has offered. It reads them from the code and the CRDs.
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

func TestNothingThatWasOfferedIsGone(t *testing.T) {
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
	if *record && !t.Failed() {
		must(t, os.WriteFile(listFile, []byte(strings.Join(slices.Sorted(maps.Keys(offered)), "\n")+"\n"), 0o644))
	}
	t.Logf("%d names were recorded, and %d are offered", len(recorded), len(offered))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

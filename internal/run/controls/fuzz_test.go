package controls

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"weft.dev/weft/internal/core/engine"
)

// Paths come through both annotations as they were written, whatever their keys hold.
func FuzzPathsInAnnotations(f *testing.F) {
	f.Add("eu,west", "a=1: ", uint16(20))
	f.Fuzz(func(t *testing.T, first, second string, bound uint16) {
		if strings.ContainsAny(first+second, "[]") {
			return // such an iteration goes by its index
		}
		paths := []string{"load[" + first + "]/step", "[" + second + "][" + first + "]"}
		events, ignored := Given{
			Retry:       "7:" + strings.Join(paths, ", "),
			Parallelism: fmt.Sprintf("3,%s=%d, %s = 0", paths[0], bound, paths[1]),
		}.Events()
		if len(ignored) > 0 {
			t.Fatal(ignored)
		}
		if got := events[0].(engine.Controls).Parallelism; !maps.Equal(got, map[string]int{"": 3, paths[0]: int(bound), paths[1]: 0}) {
			t.Errorf("the bounds are %v", got)
		}
		if got := events[1].(engine.Retry); got.ID != "7" || !slices.Equal(got.Paths, paths) {
			t.Errorf("the retry is %q", got)
		}
	})
}

// Any text is either obeyed or reported, and splitting it loses only commas and space.
func FuzzAnnotations(f *testing.F) {
	f.Add("1:load[a,b], x", "20, load[k=v]=3")
	f.Add(":[,", "-1")
	f.Fuzz(func(t *testing.T, retry, parallelism string) {
		events, ignored := Given{Retry: retry}.Events()
		if obeyed := len(events) == 2; retry != "" && obeyed == (len(ignored) == 1) {
			t.Errorf("%q gives the events %v and the notes %q", retry, events, ignored)
		}
		bare := func(text string) string { return strings.Join(strings.Fields(strings.ReplaceAll(text, ",", " ")), " ") }
		if entries := SplitList(retry); bare(strings.Join(entries, ",")) != bare(retry) {
			t.Errorf("%q is split into %q", retry, entries)
		}
		events, ignored = Given{Parallelism: parallelism}.Events()
		for path, bound := range events[0].(engine.Controls).Parallelism {
			if bound < 0 || len(ignored) > 0 || !strings.Contains(parallelism, path) {
				t.Errorf("%q bounds %q at %d, with the notes %q", parallelism, path, bound, ignored)
			}
		}
	})
}

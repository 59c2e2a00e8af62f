package cycle_test

import (
	"strings"
	"testing"

	"weft.dev/weft/internal/core/cycle"
)

func TestFind(t *testing.T) {
	for name, c := range map[string]struct {
		edges           map[string]string
		any, throughTop string
	}{
		"a diamond":             {map[string]string{"a": "b c", "b": "d", "c": "d"}, "", ""},
		"a loop on one vertex":  {map[string]string{"a": "a"}, "a a", "a a"},
		"below the start":       {map[string]string{"a": "b", "b": "c", "c": "b"}, "b c b", ""},
		"past a finished part":  {map[string]string{"a": "d b", "b": "d c", "c": "a"}, "a b c a", "a b c a"},
		"behind an inner cycle": {map[string]string{"a": "b", "b": "c", "c": "b a"}, "b c b", "a b c a"},
	} {
		t.Run(name, func(t *testing.T) {
			next := func(vertex string) []string { return strings.Fields(c.edges[vertex]) }
			if got := strings.Join(cycle.Find([]string{"a"}, next), " "); got != c.any {
				t.Errorf("Find gives %q, want %q", got, c.any)
			}
			if got := strings.Join(cycle.Through("a", next), " "); got != c.throughTop {
				t.Errorf("Through gives %q, want %q", got, c.throughTop)
			}
		})
	}
}

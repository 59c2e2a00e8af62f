package expr

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

// Were they to differ, the quotes of a reference could end a CEL string, or the end of a string be missed.
func TestThePatternAndTheScannerReadTheSameReferences(t *testing.T) {
	pattern := regexp.MustCompile("^" + referenceSyntax)
	pieces := []string{"a", "_", "7", "-", "é", ".", ".b", "[", "]", "[0]", "[*]", "'", `"`, `['c.d']`, `["e'"]`, " ", "\n", "$(", ")", ")"}
	random, references := rand.New(rand.NewPCG(1, 2)), 0
	for range 50_000 {
		var text strings.Builder
		text.WriteString("$(")
		for range 1 + random.IntN(6) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		scanned := ""
		if reference, found := leadingReference(text.String()); found {
			scanned = reference.Source
			references++
		}
		if matched := pattern.FindString(text.String()); matched != scanned {
			t.Fatalf("in %q the pattern finds %q, and the scanner %q", text.String(), matched, scanned)
		}
	}
	if references < 100 {
		t.Errorf("only %d of the texts were references", references)
	}
}

package strict

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Suggest returns the remedy for an unknown name: the known one that is close to it, or else the choice.
func Suggest(unknown string, known []string) string {
	const maxListed = 12
	switch best := Closest(unknown, known); {
	case best != "":
		return fmt.Sprintf("did you mean %q?", best)
	case len(known) == 0:
		return "none is declared, so declare it or remove it"
	case len(known) > maxListed:
		return "remove it, or use one of: " + strings.Join(known[:maxListed], ", ") + ", …"
	default:
		return "use one of: " + strings.Join(known, ", ")
	}
}

// Closest returns the known name that an unknown one is probably a typo of, or "".
func Closest(unknown string, known []string) string {
	const maxCompared = 100
	if len(unknown) > maxCompared {
		return ""
	}
	best, least := "", 3
	for _, candidate := range known {
		distance := levenshtein.ComputeDistance(strings.ToLower(unknown), strings.ToLower(candidate))
		if distance < least && distance < len(candidate) {
			best, least = candidate, distance
		}
	}
	return best
}

package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Fingerprint contains a hash for each named thing that the work depends on, so that a miss can say what changed.
type Fingerprint map[string]string

// Unknown replaces the hash of something that cannot be read, such as the head of a branch.
const Unknown = "?"

// Unknowns names the parts that are Unknown in either fingerprint.
func (f Fingerprint) Unknowns(other Fingerprint) []string {
	return f.where(other, func(a, b string) bool { return a == Unknown || b == Unknown })
}

// Change says which parts are known to differ, or "" if none is.
func (f Fingerprint) Change(other Fingerprint) string {
	const shown = 3
	changed := f.where(other, func(a, b string) bool { return a != b && a != Unknown && b != Unknown })
	switch {
	case len(changed) == 0:
		return ""
	case len(changed) > shown:
		return fmt.Sprintf("%s and %d more changed", strings.Join(changed[:shown], ", "), len(changed)-shown)
	default:
		return strings.Join(changed, " and ") + " changed"
	}
}

func (f Fingerprint) where(other Fingerprint, matches func(a, b string) bool) (parts []string) {
	for _, side := range []Fingerprint{f, other} {
		for part := range side {
			if matches(f[part], other[part]) {
				parts = append(parts, part)
			}
		}
	}
	slices.Sort(parts)
	return slices.Compact(parts)
}

// Without returns a copy that lacks some parts.
func (f Fingerprint) Without(drop func(part string) bool) Fingerprint {
	rest := maps.Clone(f)
	maps.DeleteFunc(rest, func(part, _ string) bool { return drop(part) })
	return rest
}

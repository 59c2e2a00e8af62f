package plan

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

func (Reusable) body() {}

// Reusable lets a recorded success stand in for Then. Only a node's first attempt is looked up.
type Reusable struct {
	// Describe is called again once the facts that it lacked are known.
	Describe func(Facts) (Description, error)
	// Never, if set, says why no success may stand in for it.
	Never string
	// OwnRunOnly, if set, says why only a retry within the run may keep its success.
	OwnRunOnly string
	// Cache, if set, shares its successes within the namespace.
	Cache *Cache
	// Reject, if set, says why a success that was found is of no use, or nothing if it is.
	Reject func(Outcome) string
	Then   Body
}

// CleanupAlwaysRuns is the Never of a finally task, and of whatever else undoes other work.
const CleanupAlwaysRuns = "clean-up always runs"

// Facts is what a run knows of the cluster.
type Facts struct {
	// Answer gives nil for a question that has no answer yet.
	Answer func(Request) []byte
	// After is for a Question about something that the node's dependencies may have changed.
	After string
}

// Description is what a node's work depends on.
type Description struct {
	Fingerprint Fingerprint `json:"fingerprint,omitempty"`
	Mounts      []Mount     `json:"mounts,omitempty"`
	// Cleaned are the mounts that a finally inside the child has writable.
	Cleaned []Mount `json:"cleaned,omitempty"`
	// Digests holds those in the fingerprint, by image. The child must run them.
	Digests map[string]string `json:"digests,omitempty"`
	// Unpinned are the facts in the fingerprint that the child reads for itself, later. It is set for cached work.
	Unpinned []Request `json:"unpinned,omitempty"`
	// Fetched is set if a resolver fetches a part of the definition by commit or digest, so that what that part names is not in the fingerprint.
	Fetched bool `json:"fetched,omitempty"`
}

// Fingerprint holds a hash for each named thing that the work depends on, so that a miss can say what changed.
type Fingerprint map[string]string

// Unknown is in place of the hash of something that cannot be read, such as the head of a branch.
const Unknown = "?"

// Unknowns names the parts that are Unknown in either fingerprint.
func (f Fingerprint) Unknowns(other Fingerprint) []string {
	return f.where(other, func(a, b string) bool { return a == Unknown || b == Unknown })
}

// Change says which parts are known to differ, or nothing if none is.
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

// Without gives a copy that lacks some parts.
func (f Fingerprint) Without(drop func(part string) bool) Fingerprint {
	rest := maps.Clone(f)
	maps.DeleteFunc(rest, func(part, _ string) bool { return drop(part) })
	return rest
}

// Mount is a folder of a PersistentVolumeClaim. Path is clean and relative, and empty for the whole claim.
type Mount struct {
	Claim    string `json:"claim"`
	Path     string `json:"path,omitempty"`
	ReadOnly bool   `json:"readOnly,omitempty"`
}

// Overlaps reports whether one of the two folders contains the other.
func (m Mount) Overlaps(other Mount) bool { return m.Contains(other) || other.Contains(m) }

// Contains reports whether the other folder is this one, or is inside it.
func (m Mount) Contains(other Mount) bool {
	rest, found := strings.CutPrefix(other.Path, m.Path)
	return m.Claim == other.Claim && found && (m.Path == "" || rest == "" || rest[0] == '/')
}

// CommonAncestor gives the smallest folder that contains this one and another of the same claim.
func (m Mount) CommonAncestor(other Mount) Mount {
	for m.Path != "" && !m.Contains(other) {
		parent, _ := path.Split(m.Path)
		m.Path = strings.TrimSuffix(parent, "/")
	}
	return m
}

// Writable leaves out the mounts that are read-only.
func Writable(mounts []Mount) []Mount {
	return slices.DeleteFunc(slices.Clone(mounts), func(m Mount) bool { return m.ReadOnly })
}

// Cache is how a node's successes are shared.
type Cache struct {
	TTL time.Duration
	// Subject names the work across runs. It only helps to explain a miss.
	Subject string
	// Key is added to the fingerprint.
	Key string
	// Vouched is set if the author wrote the key, and so answers for the images and for the files that the work reads.
	Vouched      bool
	IgnoreClaims bool
}

// ReliesOn gives the mounts whose files must be as the cached work left them. c may be nil.
func (c *Cache) ReliesOn(mounts []Mount) []Mount {
	switch {
	case c == nil || c.IgnoreClaims:
		return nil
	case c.Vouched:
		return Writable(mounts)
	default:
		return mounts
	}
}

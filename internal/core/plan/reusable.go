package plan

import (
	"time"
)

func (Reusable) body() {}

// Reusable lets an earlier success be reused instead of running Then. Only a node's first attempt is checked.
type Reusable struct {
	// Describe returns what the work depends on. If it lacked some answers, it is called again once they are known.
	Describe func(Facts) (Description, error)
	// Never, if set, says why this work is never reused.
	Never string
	// OwnRunOnly, if set, says why only a retry within the run may keep its success.
	OwnRunOnly string
	// IsGroup is set if Then leads to a Group. Only the cache has a success for all of it; a resume reuses its parts.
	IsGroup bool
	// Cache, if set, shares its successes within the namespace.
	Cache *Cache
	// Reject, if set, says why a success that was found is of no use, or "" if it is. Like Describe, it may be called again.
	Reject func(Outcome, Facts) string
	Then   Body
}

// CleanupAlwaysRuns is the Never of a finally task, and of any other task that undoes earlier work.
const CleanupAlwaysRuns = "clean-up always runs"

// Facts is what a run knows of the cluster.
type Facts struct {
	// Answer returns nil for a request that has no answer yet. The engine then makes that request.
	Answer func(Request) []byte
	// After is the value for Request.After, where the node's dependencies may have changed the answer.
	After string
}

// Description is what a node's work depends on.
type Description struct {
	Fingerprint Fingerprint `json:"fingerprint,omitempty"`
	Mounts      []Mount     `json:"mounts,omitempty"`
	// Cleaned are the mounts that a finally task inside the child has writable.
	Cleaned []Mount `json:"cleaned,omitempty"`
	// Digests contains the image digests in the fingerprint, by image. The child must run exactly these.
	Digests map[string]string `json:"digests,omitempty"`
	// Unpinned lists the requests whose subject the child reads again for itself, such as a ConfigMap. That may have
	// changed by then, so the cache checks it before it stores a success. It is set only for cached work.
	Unpinned []Request `json:"unpinned,omitempty"`
	// Fetched is set if a resolver fetches part of the definition by commit or digest. The images and ConfigMaps that
	// this part names are then not in the fingerprint.
	Fetched bool `json:"fetched,omitempty"`
	// Store is the URL of the place where the work keeps the files that its results name, if it has any.
	Store string `json:"store,omitempty"`
}

// Cache is how a node's successes are shared.
type Cache struct {
	TTL time.Duration
	// Subject names the work across runs. It is only used to explain a miss.
	Subject string
	// Key is added to the fingerprint.
	Key string
	// ExplicitKey is set if the author wrote the key. The author is then responsible for changing it when the images or the
	// input files change.
	ExplicitKey bool
	// IgnoreClaims allows a hit whichever claims are mounted, and whatever was written to them.
	IgnoreClaims bool
	// Unusable, if set, says why the work misses the cache although its author asked for it.
	Unusable string
}

// ReliesOn returns the mounts whose files must be as the cached work left them. c may be nil.
func (c *Cache) ReliesOn(mounts []Mount) []Mount {
	switch {
	case c == nil || c.IgnoreClaims:
		return nil
	case c.ExplicitKey:
		return Writable(mounts)
	default:
		return mounts
	}
}

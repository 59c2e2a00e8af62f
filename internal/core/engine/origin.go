package engine

import (
	"hash/fnv"
	"math"
	"time"

	"weft.dev/weft/internal/core/plan"
)

// Origin is where a piece of work was really done. It stays with a success through every resume and cache hit.
type Origin struct {
	Run  string `json:"run"`
	Path string `json:"path,omitempty"`
	Execution
}

// Execution identifies one child or gate, and when it ran. The zero value means none.
type Execution struct {
	ID Digest `json:"id"`
	// Began is zero if it is not known, as in a cache entry that mounts no claim.
	Began Micros `json:"began,omitempty"`
	Ended Micros `json:"ended"`
}

// Digest is a short hash. Equal digests mean the same work.
type Digest uint64

// DigestOf hashes some texts.
func DigestOf(texts ...string) Digest {
	hash := fnv.New64a()
	for _, text := range texts {
		_, _ = hash.Write([]byte(text)) // a hash never fails
		_, _ = hash.Write([]byte{0})
	}
	return Digest(hash.Sum64())
}

// with hashes two digests in order. It spreads the bits as SplitMix64 does, so that sums of results do not collide.
func (d Digest) with(other Digest) Digest {
	for _, next := range [2]Digest{0x9e3779b97f4a7c15, other} {
		d += next
		d = (d ^ d>>30) * 0xbf58476d1ce4e5b9
		d = (d ^ d>>27) * 0x94d049bb133111eb
		d ^= d >> 31
	}
	return d
}

// Micros is a time, in microseconds since 1970.
type Micros int64

// NotEnded is the end of an execution that is still going.
const NotEnded Micros = math.MaxInt64

// MicrosOf converts a time.
func MicrosOf(t time.Time) Micros { return Micros(t.UnixMicro()) }

// Time returns the time in UTC.
func (m Micros) Time() time.Time { return time.UnixMicro(int64(m)).UTC() }

func (r *Run) originOf(n *node) Origin {
	if n.reused() {
		return *n.reuse.origin
	}
	return Origin{Run: r.config.Name, Path: n.path(), Execution: n.execution}
}

func (r *Run) beginExecution(n *node) {
	n.execution = Execution{ID: DigestOf(r.config.UID, n.child), Began: MicrosOf(r.now), Ended: NotEnded}
	r.beginWrites(n)
}

// endExecution gives each execution a later end time than the one before, even if a new leader's clock is behind. Reuse
// compares these times to tell which write came last.
func (r *Run) endExecution(n *node, outcome *plan.Outcome) {
	r.lastEnd = max(r.lastEnd+1, MicrosOf(r.now))
	n.execution.Ended = r.lastEnd
	r.endWrites(n, outcome.Reason != plan.ReasonPostponed && outcome.Reason != plan.ReasonChildRefused)
}

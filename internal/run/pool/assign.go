package pool

import (
	"cmp"
	"math"
	"slices"
	"time"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

// idleFor is how long a worker waits for another call.
const idleFor = 30 * time.Second

// Env is what the pools need to know of the run.
type Env struct {
	// Sizes replace the sizes of pools, by their names. Zero is no limit.
	Sizes map[string]int
	// HasEnded reports whether a pool's task has. The run's own path is empty.
	HasEnded func(path string) bool
	// Paused is set while nothing may start, and Aborted once the run does not wait for its pods.
	Paused, Aborted bool
}

// Assign gives waiting calls to idle workers, and decides which workers to start and to retire.
func (p *Pools) Assign(env Env) (assigned []engine.Event) {
	for _, w := range p.workers {
		if seen := p.Children.Seen(w.name); w.call == nil && (seen.Cancelling || seen.Deleted || p.isSpent(w, env)) {
			w.retiring = true
		}
	}
	if !env.Paused {
		p.makeRoom(env)
		for _, w := range p.workers {
			if s := w.shape; w.isFree() && len(s.queue) > 0 {
				c := s.queue[0]
				s.queue[0], s.queue = nil, s.queue[1:]
				c.worker, c.assignment, w.call = w, engine.Assignment{Worker: w.name, UID: w.uid, Boot: w.report.Boot, Number: w.report.Number + 1}, c
				assigned = append(assigned, engine.Assigned{Child: c.launch.Name, Assignment: c.assignment})
			}
		}
		p.grow(env)
	}
	p.shapes = slices.DeleteFunc(p.shapes, func(s *shape) bool {
		unused := len(s.queue) == 0 && p.count(func(w *worker) bool { return w.shape == s }) == 0
		if unused {
			delete(p.byShape, s.hash)
		}
		return unused
	})
	return assigned
}

// isSpent reports whether a worker with no call is no longer needed.
func (p *Pools) isSpent(w *worker, env Env) bool {
	pool := w.shape.pool
	if size := sizeOf(pool, env); pool.Size > 0 && p.count(func(other *worker) bool { return other.isIn(pool) && !other.isLeaving() }) > size {
		return true
	}
	return len(w.shape.queue) == 0 && (env.HasEnded("") || env.HasEnded(pool.Name) || p.Clock.Since(w.idleSince) >= idleFor)
}

func sizeOf(pool plan.Pool, env Env) int {
	if size, scaled := env.Sizes[pool.Name]; scaled {
		return cmp.Or(size, math.MaxInt)
	}
	return pool.Size
}

func (p *Pools) count(matches func(*worker) bool) (count int) {
	for _, w := range p.workers {
		if matches(w) {
			count++
		}
	}
	return count
}

// waiting lists the shapes that have calls, the one with the oldest first.
func (p *Pools) waiting() []*shape {
	waiting := slices.DeleteFunc(slices.Clone(p.shapes), func(s *shape) bool { return len(s.queue) == 0 })
	slices.SortFunc(waiting, func(a, b *shape) int { return cmp.Compare(a.queue[0].order, b.queue[0].order) })
	return waiting
}

// makeRoom retires a worker of a full pool for each shape that needs its place. A worker gives way if it has no call to
// take or, for a shape that has no worker at all, only a newer one. So no call waits for ever behind a long loop.
func (p *Pools) makeRoom(env Env) {
	room := map[string]int{}
	for _, s := range p.waiting() {
		if _, counted := room[s.pool.Name]; !counted {
			room[s.pool.Name] = sizeOf(s.pool, env) - p.count(func(w *worker) bool { return w.isIn(s.pool) && !w.isLeaving() })
		}
		unserved := p.count(func(w *worker) bool { return w.shape == s && !w.isLeaving() }) == 0
		for range p.shortfall(s) {
			at := slices.IndexFunc(p.workers, func(w *worker) bool {
				other := w.shape
				return w.isIn(s.pool) && other != s && w.call == nil && !w.isLeaving() &&
					(len(other.queue) == 0 || unserved && other.queue[0].order > s.queue[0].order)
			})
			if room[s.pool.Name] > 0 {
				room[s.pool.Name]--
			} else if at >= 0 {
				p.workers[at].retiring = true
			} else {
				break
			}
			unserved = false
		}
	}
}

// shortfall counts the calls of a shape for which no worker is free or starting.
func (p *Pools) shortfall(s *shape) int {
	return len(s.queue) - p.count(func(w *worker) bool { return w.shape == s && w.call == nil && !w.isLeaving() })
}

// grow starts workers while their pools have room. Each shape gets one before any gets another.
func (p *Pools) grow(env Env) {
	waiting := p.waiting()
	for _, onlyUnserved := range []bool{true, false} {
		for _, s := range waiting {
			for p.count(func(w *worker) bool { return w.isIn(s.pool) }) < sizeOf(s.pool, env) && p.shortfall(s) > 0 &&
				(!onlyUnserved || p.count(func(w *worker) bool { return w.shape == s && !w.isLeaving() }) == 0) {
				p.start(s)
			}
		}
	}
}

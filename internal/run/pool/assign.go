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
	pool, longIdle := w.shape.pool, p.Clock.Since(w.idleSince) >= idleFor
	switch {
	case pool.Size > 0 && p.roomIn(pool, env) < 0:
		return true
	case len(w.shape.queue) > 0:
		return env.Paused && longIdle
	default:
		return longIdle || env.HasEnded("") || env.HasEnded(pool.Name)
	}
}

// roomIn is how many more workers a pool may have, once those that are leaving have gone.
func (p *Pools) roomIn(pool plan.Pool, env Env) int {
	return sizeOf(pool, env) - p.count(func(w *worker) bool { return w.isIn(pool) && !w.isLeaving() })
}

// lacksWorker reports whether a shape has no worker that goes on, not even one that is starting.
func (p *Pools) lacksWorker(s *shape) bool {
	return !slices.ContainsFunc(p.workers, func(w *worker) bool { return w.shape == s && !w.isLeaving() })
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

// makeRoom retires the workers of a full pool whose places another shape needs.
func (p *Pools) makeRoom(env Env) {
	taken := map[string]int{}
	for _, s := range p.waiting() {
		urgent := p.lacksWorker(s)
		for range p.shortfall(s) {
			if p.roomIn(s.pool, env) <= taken[s.pool.Name] {
				at := slices.IndexFunc(p.workers, func(w *worker) bool { return p.givesWay(w, s, urgent) })
				if at < 0 {
					break
				}
				p.workers[at].retiring = true
			}
			taken[s.pool.Name], urgent = taken[s.pool.Name]+1, false
		}
	}
}

// givesWay reports whether a worker should make room for another shape. If that has no worker at all, it does unless it
// has an older call to take, so that no call waits for ever behind a long loop. Otherwise it must have been idle for about
// as long as a pod takes to start, or two shapes that take turns would replace each other's workers all the time.
func (p *Pools) givesWay(w *worker, to *shape, urgent bool) bool {
	const podStart = 5 * time.Second
	switch own := w.shape.queue; {
	case !w.isIn(to.pool) || w.shape == to || w.call != nil || w.isLeaving():
		return false
	case urgent:
		return len(own) == 0 || own[0].order > to.queue[0].order
	default:
		return len(own) == 0 && p.Clock.Since(w.idleSince) >= podStart
	}
}

// shortfall counts the calls of a shape for which no worker is free or starting.
func (p *Pools) shortfall(s *shape) int {
	return len(s.queue) - p.count(func(w *worker) bool { return w.shape == s && w.call == nil && !w.isLeaving() })
}

// grow starts workers while their pools have room. Each shape gets one before any gets another.
func (p *Pools) grow(env Env) {
	waiting := p.waiting()
	mayGrow := func(s *shape) bool {
		return p.shortfall(s) > 0 && p.count(func(w *worker) bool { return w.isIn(s.pool) }) < sizeOf(s.pool, env)
	}
	for _, s := range waiting {
		if p.lacksWorker(s) && mayGrow(s) {
			p.start(s)
		}
	}
	for _, s := range waiting {
		for !p.Clock.Now().Before(s.growAt) && mayGrow(s) {
			p.start(s)
		}
	}
}

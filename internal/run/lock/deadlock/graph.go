// Package deadlock finds cycles of waits for locks.
//
// It follows a wait-for graph: a waiting ticket leads to its Semaphore, that to its holders, and a holder to the
// tickets and child runs that block it. Any holder can free a slot, so a wait is stuck only if nothing that it leads
// to can go on. Waits that all lead to each other and to nothing else are a deadlock (a knot), and one party of it fails.
package deadlock

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// reader reads one namespace. Each method gives the zero value for what is missing or has finished.
type reader interface {
	semaphore(ctx context.Context, name string) (*v1alpha1.Semaphore, error)
	customRun(ctx context.Context, name string) (runWaits, error)
	// pipelineRun gives the unfinished children of a PipelineRun that only they can move on.
	pipelineRun(ctx context.Context, name string) ([]engine.ChildRef, error)
}

type runWaits struct {
	uid types.UID
	engine.Waits
}

// The kinds of vertex, beside those of children.
const (
	kindSemaphore = "Semaphore"
	kindHolder    = "holder"
	kindWaiter    = "waiter"
)

// vertex has the name of its Semaphore or run. A holder and a waiter also have a ticket.
type vertex struct {
	kind, name string
	run        types.UID
	ticket     int
}

// search builds the graph as far as it must, and reads each object once.
type search struct {
	reader     reader
	semaphores map[string]*v1alpha1.Semaphore
	runs       map[string]runWaits
	// edges is empty for a vertex that can go on.
	edges map[vertex][]vertex
}

func newSearch(r reader) *search {
	return &search{reader: r, semaphores: map[string]*v1alpha1.Semaphore{}, runs: map[string]runWaits{}, edges: map[vertex][]vertex{}}
}

func readOnce[K comparable, V any](ctx context.Context, known map[K]V, key K, read func(context.Context, K) (V, error)) (V, error) {
	if value, ok := known[key]; ok {
		return value, nil
	}
	value, err := read(ctx, key)
	if err == nil {
		known[key] = value
	}
	return value, err
}

func (s *search) successors(ctx context.Context, v vertex) ([]vertex, error) {
	switch v.kind {
	case kindSemaphore:
		semaphore, err := readOnce(ctx, s.semaphores, v.name, s.reader.semaphore)
		if semaphore == nil || semaphore.DeletionTimestamp == nil && len(semaphore.Status.Holders) < semaphore.Spec.Limit {
			return nil, err
		}
		var holders []vertex
		for _, holder := range semaphore.Status.Holders {
			holders = append(holders, vertex{kindHolder, holder.Run, holder.RunUID, holder.Number})
		}
		return holders, nil
	case children.PipelineRun:
		unfinished, err := s.reader.pipelineRun(ctx, v.name)
		return verticesOf(vertex{}, engine.Blockers{Children: unfinished}), err
	}
	run, err := readOnce(ctx, s.runs, v.name, s.reader.customRun)
	switch ticket := run.Tickets[v.ticket]; {
	case err != nil:
		return nil, err
	case v.kind == children.CustomRun && run.Run != nil:
		return verticesOf(vertex{name: v.name, run: run.uid}, *run.Run), nil
	case v.kind == kindHolder && run.uid == v.run:
		return verticesOf(v, ticket.Blockers), nil
	case v.kind == kindWaiter:
		return s.nextLock(ctx, v, ticket.Locks)
	default:
		return nil, nil
	}
}

func verticesOf(owner vertex, blockers engine.Blockers) (vertices []vertex) {
	for _, ticket := range blockers.Tickets {
		vertices = append(vertices, vertex{kindWaiter, owner.name, owner.run, ticket})
	}
	for _, child := range blockers.Children {
		vertices = append(vertices, vertex{kind: child.Kind, name: child.Name})
	}
	return vertices
}

// nextLock is the first of a ticket's locks, by name, of which it has no slot.
func (s *search) nextLock(ctx context.Context, waiter vertex, locks []plan.Lock) ([]vertex, error) {
	for _, lock := range slices.SortedFunc(slices.Values(locks), func(a, b plan.Lock) int { return cmp.Compare(a.Name, b.Name) }) {
		semaphore, err := readOnce(ctx, s.semaphores, lock.Name, s.reader.semaphore)
		if semaphore == nil {
			return nil, err
		}
		if !slices.ContainsFunc(semaphore.Status.Holders, func(t v1alpha1.Ticket) bool { return t.RunUID == waiter.run && t.Number == waiter.ticket }) {
			return []vertex{{kind: kindSemaphore, name: lock.Name}}, nil
		}
	}
	return nil, nil
}

// knot is a deadlock.
type knot struct {
	*search
	vertices []vertex
}

// knotAt gives the deadlock that a Semaphore is part of, or nil. One that only waits behind a deadlock is part of none.
func (s *search) knotAt(ctx context.Context, semaphore string) (*knot, error) {
	start := vertex{kind: kindSemaphore, name: semaphore}
	vertices, predecessors := []vertex{start}, map[vertex][]vertex{start: nil}
	for i := 0; i < len(vertices); i++ {
		successors, err := readOnce(ctx, s.edges, vertices[i], s.successors)
		if len(successors) == 0 {
			return nil, err
		}
		for _, next := range successors {
			if _, seen := predecessors[next]; !seen {
				vertices = append(vertices, next)
			}
			predecessors[next] = append(predecessors[next], vertices[i])
		}
	}
	if len(reach(start, func(v vertex) []vertex { return predecessors[v] })) < len(vertices) {
		return nil, nil
	}
	slices.SortFunc(vertices, compareVertices)
	return &knot{s, vertices}, nil
}

func compareVertices(a, b vertex) int {
	return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.name, b.name), cmp.Compare(a.ticket, b.ticket))
}

// reach maps all that start leads to, itself included, to the vertex before it on a shortest path.
func reach(start vertex, next func(vertex) []vertex) map[vertex]vertex {
	before := map[vertex]vertex{start: start}
	for queue := []vertex{start}; len(queue) > 0; queue = queue[1:] {
		for _, v := range next(queue[0]) {
			if _, seen := before[v]; !seen {
				before[v], queue = queue[0], append(queue, v)
			}
		}
	}
	return before
}

func (k *knot) ticketOf(v vertex) engine.Ticket { return k.runs[v.name].Tickets[v.ticket].Ticket }

// sameAs reports whether two knots have the same tickets and children, waiting for the same things.
func (k *knot) sameAs(other *knot) bool {
	return other != nil && slices.Equal(k.vertices, other.vertices) &&
		!slices.ContainsFunc(k.vertices, func(v vertex) bool { return !slices.Equal(k.edges[v], other.edges[v]) })
}

// victims are the waiters that block the youngest holder, which has the least work to lose. Every replica picks the same.
func (k *knot) victims() []vertex {
	holders := slices.DeleteFunc(slices.Clone(k.vertices), func(v vertex) bool { return v.kind != kindHolder })
	youngest := slices.MaxFunc(holders, func(a, b vertex) int {
		return cmp.Or(k.ticketOf(a).Since.Compare(k.ticketOf(b).Since), compareVertices(a, b))
	})
	beneath := reach(youngest, func(v vertex) []vertex {
		if v.kind == kindWaiter {
			return nil
		}
		return k.edges[v]
	})
	return slices.DeleteFunc(slices.SortedFunc(maps.Keys(beneath), compareVertices), func(v vertex) bool { return v.kind != kindWaiter })
}

// describe names a shortest cycle through a waiter, starting there.
func (k *knot) describe(waiter vertex) string {
	first := k.edges[waiter][0]
	before := reach(first, func(v vertex) []vertex { return k.edges[v] })
	var cycle []vertex
	for v := before[waiter]; v != first; v = before[v] {
		cycle = append(cycle, v)
	}
	cycle = append(cycle, first, waiter)
	slices.Reverse(cycle)

	var waits []string
	for i, v := range cycle {
		if v.kind != kindWaiter {
			continue
		}
		locks := k.ticketOf(v).Locks
		lock := locks[slices.IndexFunc(locks, func(l plan.Lock) bool { return l.Name == cycle[i+1].name })]
		waits = append(waits, fmt.Sprintf("%s waits for %s, held by %s", k.party(v), lock, k.party(cycle[i+2])))
	}
	const mostNamed = 6
	if more := len(waits) - mostNamed; more > 0 {
		waits = append(waits[:mostNamed], fmt.Sprintf("and %d more", more))
	}
	return strings.Join(waits, "; ")
}

func (k *knot) party(v vertex) string {
	if path := k.ticketOf(v).Path; path != "" {
		return fmt.Sprintf("task %.100q of run %s", path, v.name)
	}
	return "run " + v.name
}

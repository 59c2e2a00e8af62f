// Package deadlock finds cycles of waits for locks.
//
// It follows a wait-for graph: a waiting ticket leads to its Semaphore, that to its holders, and a holder to the tickets and
// child runs that block it. Any one holder can free a slot, so a cycle alone is not a deadlock. A deadlock is a knot: a set of
// vertices that all lead to each other and to nothing else. Some of its waiting tickets, the victims, fail so that the rest can
// continue.
package deadlock

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

// reader reads one namespace. Each method returns the zero value for an object that is missing or has finished.
type reader interface {
	semaphore(ctx context.Context, name string) (*v1alpha1.Semaphore, error)
	customRun(ctx context.Context, name string) (runWaits, error)
	// pipelineRun returns a PipelineRun's unfinished children, if it cannot make progress until one of them finishes.
	pipelineRun(ctx context.Context, name string) ([]engine.ChildRef, error)
}

type runWaits struct {
	uid types.UID
	engine.Waits
}

// The kinds of vertex, in addition to CustomRun and PipelineRun.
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

// search builds the graph on demand, and reads each object once.
type search struct {
	reader     reader
	semaphores map[string]*v1alpha1.Semaphore
	runs       map[string]runWaits
	// edges is empty for a vertex that can make progress.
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

// nextLock returns the Semaphore that a ticket waits for: the first of its locks, by name, of which it has no slot.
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

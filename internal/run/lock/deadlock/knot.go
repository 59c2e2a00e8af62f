package deadlock

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"weft.dev/weft/internal/core/engine"
	"weft.dev/weft/internal/core/plan"
)

// knot is a deadlock.
type knot struct {
	*search
	vertices []vertex
}

// knotAt returns the deadlock that a Semaphore is part of, or nil. A Semaphore whose holders only wait for a deadlock elsewhere
// is not part of it.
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

// reach maps each vertex that start leads to, itself included, to the vertex before it on a shortest path.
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

// victims returns the waiters that block the newest holder, which has the least work to lose. Every replica picks the same.
func (k *knot) victims() []vertex {
	holders := slices.DeleteFunc(slices.Clone(k.vertices), func(v vertex) bool { return v.kind != kindHolder })
	newest := slices.MaxFunc(holders, func(a, b vertex) int {
		return cmp.Or(k.ticketOf(a).Since.Compare(k.ticketOf(b).Since), compareVertices(a, b))
	})
	blockers := reach(newest, func(v vertex) []vertex {
		if v.kind == kindWaiter {
			return nil
		}
		return k.edges[v]
	})
	return slices.DeleteFunc(slices.SortedFunc(maps.Keys(blockers), compareVertices), func(v vertex) bool { return v.kind != kindWaiter })
}

// describe returns the message for a victim: a shortest cycle of waits that starts at it.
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
		waits = append(waits, fmt.Sprintf("%s waits for %s, held by %s", k.describeTicket(v), lock, k.describeTicket(cycle[i+2])))
	}
	const mostNamed = 6
	if more := len(waits) - mostNamed; more > 0 {
		waits = append(waits[:mostNamed], fmt.Sprintf("and %d more", more))
	}
	return strings.Join(waits, "; ")
}

func (k *knot) describeTicket(v vertex) string {
	if path := k.ticketOf(v).Path; path != "" {
		return fmt.Sprintf("task %.100q of run %s", path, v.name)
	}
	return "run " + v.name
}

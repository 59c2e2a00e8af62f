package tracker

import (
	"container/heap"
	"time"
)

// queue is a heap that orders work by when it is due, and then by when it was added.
type queue[T any] []*item[T]

// item is an element of at most one queue.
type item[T any] struct {
	value T
	due   time.Time
	order int

	queue *queue[T]
	index int
}

// moveTo puts the item in a queue, or with nil takes it out of its own.
func (i *item[T]) moveTo(q *queue[T], due time.Time) {
	if i.queue != nil {
		heap.Remove(i.queue, i.index)
	}
	i.queue, i.due = q, due
	if q != nil {
		heap.Push(q, i)
	}
}

// next is when the first item is due, or zero if there is none.
func (q *queue[T]) next() time.Time {
	if len(*q) == 0 {
		return time.Time{}
	}
	return (*q)[0].due
}

// dueBy returns the first item if it is due, or nil.
func (q *queue[T]) dueBy(now time.Time) *item[T] {
	if len(*q) == 0 || (*q)[0].due.After(now) {
		return nil
	}
	return (*q)[0]
}

func (q *queue[T]) Len() int { return len(*q) }

func (q *queue[T]) Less(i, j int) bool {
	a, b := (*q)[i], (*q)[j]
	return a.due.Before(b.due) || a.due.Equal(b.due) && a.order < b.order
}

func (q *queue[T]) Swap(i, j int) {
	items := *q
	items[i], items[j] = items[j], items[i]
	items[i].index, items[j].index = i, j
}

func (q *queue[T]) Push(x any) {
	added := x.(*item[T])
	added.index, *q = len(*q), append(*q, added)
}

func (q *queue[T]) Pop() any {
	items, last := *q, len(*q)-1
	removed := items[last]
	items[last], *q = nil, items[:last]
	return removed
}

package simulation

import (
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/tools/cache"
)

// informer follows a table's log, late. One resource's changes keep their order, as a watch's do,
// but each resource lags on its own, the handlers lag behind the cache, and a relist merges and shuffles.
type informer struct {
	cache.SharedIndexInformer
	replica   *replica
	table     *table
	indexer   cache.Indexer
	transform cache.TransformFunc
	handlers  []cache.ResourceEventHandler

	// seen counts the changes that the cache has.
	seen int
	// untold is what the cache has and the handlers have not heard.
	untold       []func(cache.ResourceEventHandler)
	poked        bool
	stalledUntil time.Time
	broken       bool
}

// orderedIndexer takes the order of Go's maps out of a look-up.
type orderedIndexer struct{ cache.Indexer }

func (o orderedIndexer) ByIndex(index, value string) ([]any, error) {
	found, err := o.Indexer.ByIndex(index, value)
	slices.SortFunc(found, func(a, b any) int { return strings.Compare(a.(object).GetName(), b.(object).GetName()) })
	return found, err
}

func (i *informer) GetIndexer() cache.Indexer                 { return i.indexer }
func (i *informer) GetStore() cache.Store                     { return i.indexer }
func (i *informer) AddIndexers(indexers cache.Indexers) error { return i.indexer.AddIndexers(indexers) }

func (i *informer) SetTransform(transform cache.TransformFunc) error {
	i.transform = transform
	return nil
}

func (i *informer) AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	i.handlers = append(i.handlers, handler)
	return nil, nil
}

// typedInformer is a generated informer's interface.
type typedInformer[L any] struct {
	informer *informer
	lister   L
}

func (t typedInformer[L]) Informer() cache.SharedIndexInformer { return t.informer }
func (t typedInformer[L]) Lister() L                           { return t.lister }

func watching[L any](r *replica, t *table, newLister func(cache.Indexer) L) typedInformer[L] {
	indexer := cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
	i := &informer{replica: r, table: t, indexer: orderedIndexer{indexer}}
	r.informers[t.resource] = i
	return typedInformer[L]{i, newLister(i.indexer)}
}

// start fills the cache from a list that may be old, as one from a lagging API server is.
func (i *informer) start() {
	w, log := i.table.world, i.table.log
	asOf, upTo := w.now.Add(-w.lag("first list", 5000)), len(log)
	for upTo > 0 && log[upTo-1].at.After(asOf) {
		upTo--
	}
	i.relist(upTo)
	i.tell()
	i.poke()
}

// poke has the changes so far delivered, in time.
func (i *informer) poke() {
	w, upTo := i.table.world, len(i.table.log)
	if i.poked || i.seen == upTo {
		return
	}
	i.poked = true
	i.replica.after(max(w.lag(i.table.resource, 400), i.stalledUntil.Sub(w.now)), func() {
		i.poked = false
		if !w.now.Before(i.stalledUntil) {
			i.deliver(upTo)
		}
		i.poke()
	})
}

func (i *informer) deliver(upTo int) {
	w := i.table.world
	if i.broken {
		i.broken = false
		i.relist(len(i.table.log))
	}
	for ; i.seen < upTo; i.seen++ {
		i.apply(i.table.log[i.seen])
	}
	w.tracef("%s has %s up to version %s", i.replica, i.table.resource, i.table.log[i.seen-1].object.GetResourceVersion())
	if len(w.Faults) > 0 && w.roll("handlers", 6) == 0 {
		i.replica.after(w.lag("handlers", 400), i.tell)
	} else {
		i.tell()
	}
}

func (i *informer) apply(c change) {
	next := any(c.object)
	if i.transform != nil {
		var err error
		next, err = i.transform(copyOf(c.object))
		must(err)
	}
	old, known, err := i.indexer.Get(next)
	must(err)
	switch {
	case c.deleted:
		must(i.indexer.Delete(next))
		i.untold = append(i.untold, func(h cache.ResourceEventHandler) { h.OnDelete(next) })
	case known:
		must(i.indexer.Update(next))
		i.untold = append(i.untold, func(h cache.ResourceEventHandler) { h.OnUpdate(old, next) })
	default:
		must(i.indexer.Add(next))
		i.untold = append(i.untold, func(h cache.ResourceEventHandler) { h.OnAdd(next, false) })
	}
}

// relist jumps to a point of the log. What came and went before it is never seen.
func (i *informer) relist(upTo int) {
	latest := map[string]change{}
	for _, c := range i.table.log[i.seen:upTo] {
		latest[c.object.GetName()] = c
	}
	for names := slices.Sorted(maps.Keys(latest)); len(names) > 0; {
		at := i.table.world.roll("relist", len(names))
		c, key := latest[names[at]], latest[names[at]].object.GetNamespace()+"/"+names[at]
		names = slices.Delete(names, at, at+1)
		if old, known, _ := i.indexer.GetByKey(key); !c.deleted {
			i.apply(c)
		} else if known {
			must(i.indexer.Delete(old))
			i.untold = append(i.untold, func(h cache.ResourceEventHandler) { h.OnDelete(cache.DeletedFinalStateUnknown{Key: key, Obj: old}) })
		}
	}
	i.seen = upTo
}

func (i *informer) tell() {
	for _, tell := range i.untold {
		for _, handler := range i.handlers {
			tell(handler)
		}
	}
	i.untold = nil
}

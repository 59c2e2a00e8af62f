package podwrites

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"weft.dev/weft/internal/kube/wiring"
)

// PodEvents handles the pod informer's events. It calls changed for each claim whose ClaimHistory may be out of date.
func (w *Watcher) PodEvents(changed func(claim types.NamespacedName)) cache.ResourceEventHandler {
	observe := func(p *pod) {
		for _, claim := range p.indexedClaims() {
			if w.History(claim) != nil && w.isUnreported(p) {
				changed(claim)
			}
		}
	}
	remove := func(p *pod) {
		w.depart(p)
		observe(p)
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { observe(object.(*pod)) },
		UpdateFunc: func(before, after any) {
			// After a break in the watch, a StatefulSet's new pod can arrive as an update of the old one.
			if old, p := before.(*pod), after.(*pod); old.UID != p.UID || len(p.indexedClaims()) == 0 {
				remove(old)
			}
			observe(after.(*pod))
		},
		DeleteFunc: func(object any) {
			if p, known := wiring.Unwrap(object).(*pod); known {
				remove(p)
			}
		},
	}
}

// depart remembers the writes of a pod that the index does not have.
func (w *Watcher) depart(p *pod) {
	for _, claim := range p.indexedClaims() {
		if w.History(claim) != nil && w.isUnreported(p) {
			w.mutex.Lock()
			w.departed[claim] = compact(append(w.departed[claim], p.writesTo(claim.Name, cmp.Or(p.ended, w.now()))...))
			w.mutex.Unlock()
		}
	}
}

// HistoryEvents handles the ClaimHistory informer's events, and calls changed as PodEvents does.
func (w *Watcher) HistoryEvents(changed func(claim types.NamespacedName)) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { changed(wiring.Key(object.(metav1.Object))) },
		UpdateFunc: func(_, object any) { changed(wiring.Key(object.(metav1.Object))) },
		DeleteFunc: func(object any) {
			if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
				w.mutex.Lock()
				defer w.mutex.Unlock()
				delete(w.departed, name.AsNamespacedName())
			}
		},
	}
}

package simulation

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
)

type object interface {
	metav1.Object
	runtime.Object
}

func copyOf[T object](original T) T { return original.DeepCopyObject().(T) }

// server models an API server: versions, UIDs, preconditions, status subresources, finalizers and garbage collection.
type server struct {
	customRuns, taskRuns, pipelineRuns, journals, semaphores, approvals, cacheEntries, claims *table
	// works are in other namespaces, so neither a deletion of this one nor the garbage collector reaches them.
	works *table

	tables []*table
	// definitions holds specs by resource and name.
	definitions map[string]doc
	version     int
	terminating bool
}

func newServer(w *world) server {
	s := server{definitions: map[string]doc{}}
	add := func(resource string) *table {
		t := &table{world: w, resource: resource, objects: map[string]object{}}
		s.tables = append(s.tables, t)
		return t
	}
	s.customRuns, s.taskRuns, s.pipelineRuns = add("customruns"), add("taskruns"), add("pipelineruns")
	s.journals, s.semaphores, s.approvals = add("journals"), add("semaphores"), add("approvals")
	s.cacheEntries, s.claims = add("cacheentries"), add("persistentvolumeclaims")
	s.works = add("manifestworks")
	return s
}

// table holds one resource. A stored object is never changed, only replaced.
type table struct {
	world    *world
	resource string
	objects  map[string]object
	log      []change
}

type change struct {
	at      time.Time
	object  object
	deleted bool
}

func (t *table) group() schema.GroupResource { return schema.GroupResource{Resource: t.resource} }

func (t *table) get(name string) (object, error) {
	if stored := t.objects[name]; stored != nil {
		return stored, nil
	}
	return nil, apierrors.NewNotFound(t.group(), name)
}

func (t *table) list(selector string) []object {
	matcher, err := labels.Parse(selector)
	must(err)
	var found []object
	for _, name := range slices.Sorted(maps.Keys(t.objects)) {
		if matcher.Matches(labels.Set(t.objects[name].GetLabels())) {
			found = append(found, t.objects[name])
		}
	}
	return found
}

// create keeps the object that it is given, as update and updateStatus do.
func (t *table) create(made object) (object, error) {
	w := t.world
	if w.terminating && t != w.works {
		return nil, apierrors.NewForbidden(t.group(), made.GetName(), errors.New("the namespace is being terminated"))
	}
	if err := w.admit(nil, made); err != nil {
		return nil, err
	}
	if t.objects[made.GetName()] != nil {
		return nil, apierrors.NewAlreadyExists(t.group(), made.GetName())
	}
	made.SetNamespace(cmp.Or(made.GetNamespace(), namespace))
	made.SetUID(types.UID("uid-" + strconv.Itoa(w.version)))
	made.SetCreationTimestamp(metav1.NewTime(w.now.Truncate(time.Second)))
	return t.commit(nil, made, false), nil
}

// current gives the stored object if it meets a write's preconditions.
func (t *table) current(name string, uid types.UID, version string) (object, error) {
	old, err := t.get(name)
	if err == nil && (uid != "" && uid != old.GetUID() || version != "" && version != old.GetResourceVersion()) {
		return nil, apierrors.NewConflict(t.group(), name, errors.New("the object has been modified"))
	}
	return old, err
}

func statusOf(o object) reflect.Value { return reflect.ValueOf(o).Elem().FieldByName("Status") }

func (t *table) update(next object) (object, error) {
	old, err := t.current(next.GetName(), next.GetUID(), next.GetResourceVersion())
	if err == nil {
		err = t.world.admit(old, next)
	}
	if err != nil {
		return nil, err
	}
	if status := statusOf(next); status.IsValid() {
		status.Set(statusOf(old))
	}
	next.SetUID(old.GetUID())
	return t.commit(old, next, next.GetDeletionTimestamp() != nil && len(next.GetFinalizers()) == 0), nil
}

func (t *table) updateStatus(given object) (object, error) {
	old, err := t.current(given.GetName(), given.GetUID(), given.GetResourceVersion())
	if err != nil {
		return nil, err
	}
	next := copyOf(old)
	statusOf(next).Set(statusOf(given))
	return t.commit(old, next, false), nil
}

// patch applies a merge patch that removes no key.
func (t *table) patch(name string, patch []byte) (object, error) {
	old, err := t.get(name)
	if err != nil {
		return nil, err
	}
	next := copyOf(old)
	must(json.Unmarshal(patch, next))
	return t.update(next)
}

func (t *table) delete(name string, only *metav1.Preconditions) error {
	var uid types.UID
	var version string
	if only != nil && only.UID != nil {
		uid = *only.UID
	}
	if only != nil && only.ResourceVersion != nil {
		version = *only.ResourceVersion
	}
	old, err := t.current(name, uid, version)
	if err == nil && old.GetDeletionTimestamp() == nil {
		next, held := copyOf(old), len(old.GetFinalizers()) > 0
		if held {
			next.SetDeletionTimestamp(new(metav1.NewTime(t.world.now)))
		}
		t.commit(old, next, !held)
	}
	return err
}

// edit is a write by someone other than the controller, which cannot conflict.
func edit[T object](t *table, name string, alter func(T)) {
	if old := t.objects[name]; old != nil {
		next := copyOf(old)
		alter(next.(T))
		t.commit(old, next, false)
	}
}

func (t *table) commit(old, next object, deleted bool) object {
	w := t.world
	w.version++
	next.SetResourceVersion(strconv.Itoa(w.version))
	if t.objects[next.GetName()] = next; deleted {
		delete(t.objects, next.GetName())
	}
	t.log = append(t.log, change{w.now, next, deleted})
	for _, r := range w.replicas {
		if informer := r.informers[t.resource]; informer != nil {
			informer.poke()
		}
	}
	w.react(t, old, next, deleted)
	return next
}

// react shows a write to the witnesses, and to the cluster's other controllers.
func (w *world) react(t *table, old, next object, deleted bool) {
	owner := w.ownerOf(next)
	switch typed := next.(type) {
	case *v1alpha1.Journal:
		if !deleted {
			owner.read(typed)
		}
	case *v1beta1.CustomRun:
		if owner == nil && old != nil {
			w.ledgerNamed(typed.Name).runChanged(old.(*v1beta1.CustomRun), typed)
		}
	}
	if owner != nil && t.holdsChildren() {
		w.childChanged(t, owner, old, next, deleted)
	}
	if deleted && owner == nil && t == w.customRuns || old == nil && owner != nil && owner.stored() == nil {
		w.after(w.lag("collector", 3000), w.collectGarbage)
	}
}

func (t *table) holdsChildren() bool {
	return t == t.world.taskRuns || t == t.world.pipelineRuns || t == t.world.customRuns || t == t.world.works
}

func (w *world) ownerOf(o object) *ledger {
	if owner := metav1.GetControllerOfNoCopy(o); owner != nil {
		return w.ledgerNamed(owner.Name)
	}
	if sender := o.GetLabels()[weft.RunLabel]; sender != "" && o.GetNamespace() != namespace {
		return w.ledgerNamed(sender)
	}
	return nil
}

func (w *world) ledgerNamed(name string) *ledger {
	return w.ledgers[slices.IndexFunc(w.ledgers, func(l *ledger) bool { return l.name == name })]
}

func (w *world) collectGarbage() {
	w.deleteAll(func(o object) bool { owner := w.ownerOf(o); return owner != nil && owner.stored() == nil })
}

// deleteAll deletes in no particular order, as the garbage collector and the namespace controller do.
func (w *world) deleteAll(match func(object) bool) {
	for _, t := range w.tables {
		for _, o := range t.list("") {
			if t != w.works && match(o) {
				w.after(w.lag("collector", 2000), func() { _ = t.delete(o.GetName(), nil) }) // it may be gone by then
			}
		}
	}
}

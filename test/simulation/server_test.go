package simulation

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/internal/compile/children"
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
	customRuns, taskRuns, pipelineRuns, journals, semaphores, approvals, cacheEntries, claims, claimHistories, pods *table
	// works are in other namespaces, so neither a deletion of this one nor the garbage collector reaches them.
	works *table

	tables []*table
	// definitions holds specs by resource and name.
	definitions map[string]doc
	// existing has the UID of each stored object.
	existing    map[types.UID]bool
	version     int
	terminating bool
}

func newServer(w *world) server {
	s := server{definitions: map[string]doc{}, existing: map[types.UID]bool{}}
	add := func(resource string) *table {
		t := &table{world: w, resource: resource, objects: map[string]object{}}
		s.tables = append(s.tables, t)
		return t
	}
	s.customRuns, s.taskRuns, s.pipelineRuns = add("customruns"), add("taskruns"), add("pipelineruns")
	s.journals, s.semaphores, s.approvals = add("journals"), add("semaphores"), add("approvals")
	s.cacheEntries, s.claims, s.claimHistories = add("cacheentries"), add("persistentvolumeclaims"), add("claimhistories")
	s.works, s.pods = add("manifestworks"), add("pods")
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
func (t *table) create(made object) error {
	err := t.admitCreate(made)
	if err == nil {
		_, err = t.insert(made)
	}
	return err
}

// insert stores an object that has been admitted.
func (t *table) insert(made object) (object, error) {
	if t.objects[made.GetName()] != nil {
		return nil, apierrors.NewAlreadyExists(t.group(), made.GetName())
	}
	made.SetNamespace(cmp.Or(made.GetNamespace(), namespace))
	made.SetUID(types.UID("uid-" + strconv.Itoa(t.world.version)))
	return t.commit(nil, made, false), nil
}

// current returns the stored object if it meets a write's preconditions.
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
		err = admitUpdate(old, next)
	}
	if err != nil {
		return nil, err
	}
	if status := statusOf(next); status.IsValid() {
		status.Set(statusOf(old))
	}
	next.SetUID(old.GetUID())
	next.SetCreationTimestamp(old.GetCreationTimestamp())
	next.SetDeletionTimestamp(old.GetDeletionTimestamp())
	if old.GetDeletionTimestamp() != nil && !isHeld(next) {
		// The update that frees an object is never stored, so a watch shows it deleted with its finalizer on.
		t.commit(old, copyOf(old), true)
		return next, nil
	}
	return t.commit(old, next, false), nil
}

// isHeld reports whether a deletion has to wait, for a finalizer or for a kubelet.
func isHeld(o object) bool {
	pod, isPod := o.(*corev1.Pod)
	return len(o.GetFinalizers()) > 0 || isPod && pod.Spec.NodeName != "" && isLive(pod)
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

// patch applies a JSON patch, or a merge patch that removes no key and sets no list.
func (t *table) patch(name string, kind types.PatchType, patch []byte) (object, error) {
	old, err := t.get(name)
	if err != nil {
		return nil, err
	}
	next := copyOf(old)
	if kind == types.JSONPatchType {
		err = applyJSONPatch(next, patch)
	} else {
		must(json.Unmarshal(patch, next))
	}
	switch {
	case err != nil:
		return nil, unprocessable(err.Error())
	case next.GetUID() != old.GetUID():
		return nil, unprocessable("metadata.uid: field is immutable")
	default:
		return t.update(next)
	}
}

// applyJSONPatch uses the API server's library. To be cheap, it shows that no more than a finalizer's removal reads.
func applyJSONPatch(o object, patch []byte) error {
	operations, err := jsonpatch.DecodePatch(patch)
	must(err)
	target := o
	if !slices.ContainsFunc(operations, func(operation jsonpatch.Operation) bool {
		path, _ := operation.Path() // Apply reports a missing one
		return path != "/metadata/uid" && !strings.HasPrefix(path, "/metadata/finalizers")
	}) {
		target = &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{UID: o.GetUID(), Finalizers: o.GetFinalizers()}}
	}
	patched, err := operations.Apply(encode(target))
	if err != nil {
		return err
	}
	reflect.ValueOf(target).Elem().SetZero()
	must(json.Unmarshal(patched, target))
	o.SetUID(target.GetUID())
	o.SetFinalizers(target.GetFinalizers())
	return nil
}

func unprocessable(why string) error {
	return apierrors.NewGenericServerResponse(http.StatusUnprocessableEntity, "", schema.GroupResource{}, "", why, 0, false)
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
		next, held := copyOf(old), isHeld(old)
		if held {
			next.SetDeletionTimestamp(t.world.serverTime())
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
	w.existing[next.GetUID()] = !deleted
	if w.sender.replica != nil {
		next.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: "controller", Operation: metav1.ManagedFieldsOperationUpdate, Time: w.sender.admitted}})
	}
	t.objects[next.GetName()] = next
	if deleted {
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
	case *tektonv1.TaskRun:
		if owner == nil && old != nil && typed.IsCancelled() && !old.(*tektonv1.TaskRun).IsCancelled() {
			w.taskRunOf(typed.UID).poke()
		}
	case *corev1.Pod:
		if old != nil {
			w.podChanged(old.(*corev1.Pod), typed, deleted)
		}
	}
	if owner != nil && t.holdsChildren() {
		w.childChanged(t, owner, old, next, deleted)
	}
	if deleted && t.holdsChildren() || old == nil && w.isGarbage(next) {
		w.after(w.lag("collector", 3000), w.collectGarbage)
	}
}

func (t *table) holdsChildren() bool {
	return t == t.world.taskRuns || t == t.world.pipelineRuns || t == t.world.customRuns || t == t.world.works
}

func (w *world) ownerOf(o object) *ledger {
	if owner := metav1.GetControllerOfNoCopy(o); owner != nil && owner.Kind == children.CustomRun {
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

// isGarbage waits for an owner to be gone, so what is beneath a child stays for as long as a finalizer holds that.
func (w *world) isGarbage(o object) bool {
	owner := metav1.GetControllerOfNoCopy(o)
	return w.terminating || owner != nil && !w.existing[owner.UID]
}

// collectGarbage deletes in no particular order, as the garbage collector and the namespace controller do.
func (w *world) collectGarbage() {
	for _, t := range w.tables {
		var names []string
		for name, o := range t.objects {
			if t != w.works && o.GetDeletionTimestamp() == nil && w.isGarbage(o) {
				names = append(names, name)
			}
		}
		slices.Sort(names)
		for _, name := range names {
			w.after(w.lag("collector", 2000), func() { _ = t.delete(name, nil) }) // it may be gone by then
		}
	}
}

package child

import (
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"knative.dev/pkg/kmap"

	"weft.dev/weft/pkg/apis/weft"
)

const (
	// CreateWindow is how long after a journal write the API server accepts the Creates that follow from it.
	CreateWindow = 15 * time.Second
	// MaxCreateInFlight adds the time that a Create which was admitted may take to be stored, validating webhooks included.
	// Until then the name must stay taken, or a second Create of it could land and run the work again.
	MaxCreateInFlight = CreateWindow + 15*time.Second
)

// Protect gives a child that is about to be created Weft's finalizer, and its deadline.
func Protect(object metav1.Object, createBy time.Time) {
	object.SetFinalizers(append(slices.Clone(object.GetFinalizers()), weft.ChildFinalizer))
	object.SetAnnotations(kmap.Union(object.GetAnnotations(), map[string]string{weft.CreateByAnnotation: createBy.UTC().Format(time.RFC3339)}))
}

// RemoveFinalizer takes Weft's finalizer off a child with a JSON patch, which leaves those of other controllers alone.
func RemoveFinalizer(seen Status, get func() (Status, error), patch func([]byte) error) error {
	remove := func(from Status) error {
		at := slices.Index(from.Finalizers, weft.ChildFinalizer)
		if at < 0 || from.UID != seen.UID {
			return nil
		}
		return patch(fmt.Appendf(nil,
			`[{"op":"test","path":"/metadata/uid","value":%q},{"op":"test","path":"/metadata/finalizers/%d","value":%q},{"op":"remove","path":"/metadata/finalizers/%[2]d"}]`,
			from.UID, at, weft.ChildFinalizer))
	}
	err := remove(seen)
	if apierrors.IsInvalid(err) {
		// A test failed: the list of finalizers has changed since the child was seen.
		var live Status
		if live, err = get(); err == nil {
			err = remove(live)
		}
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// ByFinalizer is the name of an index of the children that have Weft's finalizer, by their run's namespace and name.
const ByFinalizer = "weft.dev/finalizer"

// IndexByFinalizer gives the function of that index.
func IndexByFinalizer(runNamespace func(metav1.Object) string) cache.IndexFunc {
	return func(object any) ([]string, error) {
		child := object.(metav1.Object)
		if run := child.GetLabels()[weft.RunLabel]; run != "" && slices.Contains(child.GetFinalizers(), weft.ChildFinalizer) {
			return []string{runNamespace(child) + "/" + run}, nil
		}
		return nil, nil
	}
}

// Indexed lists the children that an index has under a key.
func Indexed(indexer cache.Indexer, index, key string, statusOf func(any) Status) []Status {
	objects, _ := indexer.ByIndex(index, key) // it fails only for an index that was never added
	found := make([]Status, len(objects))
	for i, object := range objects {
		found[i] = statusOf(object)
	}
	return found
}

// IndexedRuns lists the keys of an index that goes by a run's namespace and name.
func IndexedRuns(indexer cache.Indexer, index string) []types.NamespacedName {
	var runs []types.NamespacedName
	for _, key := range slices.Sorted(slices.Values(indexer.ListIndexFuncValues(index))) {
		namespace, name, _ := strings.Cut(key, "/")
		runs = append(runs, types.NamespacedName{Namespace: namespace, Name: name})
	}
	return runs
}

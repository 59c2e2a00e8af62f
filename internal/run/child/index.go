package child

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"weft.dev/weft/pkg/apis/weft"
)

// ByFinalizer is the name of an index of the children that have Weft's finalizer, by their run's namespace and name.
const ByFinalizer = "weft.dev/finalizer"

// IndexByFinalizer returns the function of that index.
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

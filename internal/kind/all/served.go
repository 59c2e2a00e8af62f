package kinds

import (
	"iter"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/compile/strict"
)

// Served gives each kind that Weft serves, once for each of its versions, in no order.
func Served() iter.Seq[metav1.TypeMeta] { return maps.Keys(byType) }

// Meant gives the served kind that one with a wrong version or a misspelt name likely stands for.
// Other controllers have kinds in the same groups, so only a near name counts.
func Meant(written metav1.TypeMeta) (meant metav1.TypeMeta, found bool) {
	if Serves(written) {
		return metav1.TypeMeta{}, false
	}
	group, _, _ := strings.Cut(written.APIVersion, "/")
	preferredVersion := map[string]string{}
	for _, kind := range table {
		if strings.HasPrefix(kind.apiVersions[0], group+"/") {
			preferredVersion[kind.name] = kind.apiVersions[0]
		}
	}
	name := strict.Closest(written.Kind, slices.Sorted(maps.Keys(preferredVersion)))
	return metav1.TypeMeta{APIVersion: preferredVersion[name], Kind: name}, name != ""
}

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
	group, _, _ := strings.Cut(written.APIVersion, "/")
	for _, kind := range table {
		preferred := kind.apiVersions[0]
		if !strings.HasPrefix(preferred, group+"/") || strict.Closest(written.Kind, []string{kind.name}) == "" {
			continue
		}
		meant = metav1.TypeMeta{APIVersion: preferred, Kind: kind.name}
		if slices.Contains(kind.apiVersions, written.APIVersion) {
			meant.APIVersion = written.APIVersion
		}
		return meant, meant != written
	}
	return metav1.TypeMeta{}, false
}

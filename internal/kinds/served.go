package kinds

import (
	"iter"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Served gives each kind that Weft serves, once for each of its versions, in no order.
func Served() iter.Seq[metav1.TypeMeta] { return maps.Keys(byType) }

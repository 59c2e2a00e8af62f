package kind

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/strict"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/run/resolve"
	"weft.dev/weft/internal/run/status"
)

// Set is the kinds that Weft serves.
type Set struct {
	// Handlers answers the look-ups of them all, and ClaimRules has each one's. A resolve.Resolver needs both.
	Handlers   resolve.Handlers
	ClaimRules map[metav1.TypeMeta]resolve.ClaimRules
	// Settings is for config.Parse.
	Settings []config.AnySection
	// CompatFolders names the folder of config/compat of each API group that has one.
	CompatFolders map[string]string

	descriptors []Descriptor
	byType      map[metav1.TypeMeta]Descriptor
}

// NewSet takes the descriptors of each folder.
func NewSet(folders ...[]Descriptor) *Set {
	s := &Set{
		Handlers: resolve.Shared(), ClaimRules: map[metav1.TypeMeta]resolve.ClaimRules{},
		CompatFolders: map[string]string{}, byType: map[metav1.TypeMeta]Descriptor{},
	}
	s.descriptors = slices.Concat(folders...)
	for _, d := range s.descriptors {
		if d.Read != nil {
			s.Handlers = s.Handlers.With(resolve.ReaderHandlers(d.Name, d.Read)...)
		} else if d.Resource != "" {
			resource := schema.GroupVersionResource{Group: d.Group, Version: d.Versions[0], Resource: d.Resource}
			s.Handlers = s.Handlers.With(resolve.DefinitionHandlers(d.Name, resource)...)
		}
		s.Handlers = s.Handlers.With(d.Lookups...)
		if d.Settings != nil {
			s.Settings = append(s.Settings, d.Settings)
		}
		if d.CompatFolder != "" {
			s.CompatFolders[d.Group] = d.CompatFolder
		}
		for _, version := range d.Versions {
			s.byType[d.Type(version)], s.ClaimRules[d.Type(version)] = d, d.Claims
		}
	}
	return s
}

// Descriptors returns each kind once, in the order that they were listed.
func (s *Set) Descriptors() []Descriptor { return s.descriptors }

// Of gives a kind's descriptor. It is empty if the kind is another controller's.
func (s *Set) Of(kind metav1.TypeMeta) Descriptor { return s.byType[kind] }

// Serves reports whether a kind is Weft's, and not another controller's.
func (s *Set) Serves(kind metav1.TypeMeta) bool { return s.byType[kind].Compile != nil }

// Served gives each kind once for each of its versions, in no order.
func (s *Set) Served() iter.Seq[metav1.TypeMeta] { return maps.Keys(s.byType) }

// CompilerFor gives the compiler of a CustomRun's kind, or nil if the run is another controller's.
func (s *Set) CompilerFor(spec *v1beta1.CustomRunSpec) compile.Compiler {
	return s.byType[compile.TypeOf(spec)].Compile
}

// StatusFormatFor gives the wording of a CustomRun's status. The zero value is Weft's own.
func (s *Set) StatusFormatFor(spec *v1beta1.CustomRunSpec) status.Format {
	return s.byType[compile.TypeOf(spec)].StatusFormat
}

// Meant gives the served kind that one with a wrong version or a misspelt name likely stands for.
// Other controllers have kinds in the same groups, so only a near name counts.
func (s *Set) Meant(written metav1.TypeMeta) (meant metav1.TypeMeta, found bool) {
	if s.Serves(written) {
		return metav1.TypeMeta{}, false
	}
	group, _, _ := strings.Cut(written.APIVersion, "/")
	preferred := map[string]metav1.TypeMeta{}
	for _, d := range s.byType {
		if d.Group == group {
			preferred[d.Name] = d.Type(d.Versions[0])
		}
	}
	meant, found = preferred[strict.Closest(written.Kind, slices.Sorted(maps.Keys(preferred)))]
	return meant, found
}

package offline

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/all"
)

// library answers a plan's look-ups from the files, as a cluster would from its objects.
type library map[plan.Request][]Document

func newLibrary(documents []Document) library {
	l := library{}
	for _, d := range documents {
		if d.isTekton() || all.Kinds.Serves(d.typeMeta()) || d.isConfigMap() {
			request := compile.DefinitionLookup(d.Object.GetKind()).Request(d.Object.GetName())
			l[request] = append(l[request], d)
			if namespace := d.Object.GetNamespace(); namespace != "" {
				request.Name = namespace + "/" + request.Name
				l[request] = append(l[request], d)
			}
		}
	}
	return l
}

func (d Document) isConfigMap() bool {
	return d.Object.GetAPIVersion() == "v1" && d.Object.GetKind() == "ConfigMap"
}

func (d Document) sharesNamespace(other Document) bool {
	own, theirs := d.Object.GetNamespace(), other.Object.GetNamespace()
	return own == "" || theirs == "" || own == theirs
}

// content returns the part of a document that answers a look-up.
func (d Document) content() any {
	if d.isConfigMap() {
		return d.Object.Object["data"]
	}
	return d.Object.Object["spec"]
}

// find returns the definition nearest to the document that refers to it: in its annotation, its file, its folder, or anywhere.
// If the nearest ones differ it returns none, since a guess could pass or fail the wrong thing.
func (l library) find(request plan.Request, referrer Document) (Document, bool) {
	for _, near := range []func(Document) bool{
		func(d Document) bool { return d.EmbeddedIn == cmp.Or(referrer.EmbeddedIn, referrer.Object) },
		func(d Document) bool { return d.File == referrer.File },
		func(d Document) bool { return filepath.Dir(d.File) == filepath.Dir(referrer.File) },
		func(Document) bool { return true },
	} {
		var found Document
		for _, d := range l[request] {
			switch {
			case !near(d), !referrer.sharesNamespace(d) && !strings.Contains(request.Name, "/"):
			case found.Object != nil && !reflect.DeepEqual(found.content(), d.content()):
				return Document{}, false
			default:
				found = d
			}
		}
		if found.Object != nil {
			return found, true
		}
	}
	return Document{}, false
}

func (l library) answerer(referrer Document) func(plan.Request) []byte {
	answers := map[plan.Request][]byte{}
	return func(request plan.Request) []byte {
		if answers[request] == nil {
			if d, ok := l.find(request, referrer); ok {
				spec := toJSON(d.content())
				if namespace, _, shared := strings.Cut(request.Name, "/"); shared && request.Kind == compile.KindGraph {
					spec = compile.InLibrary(spec, namespace)
				}
				answers[request] = toJSON(compile.Definition{Spec: runtime.RawExtension{Raw: spec}})
			}
		}
		return answers[request]
	}
}

func toJSON[T any](value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Errorf("encoding a %T that was decoded from JSON: %w", value, err))
	}
	return data
}

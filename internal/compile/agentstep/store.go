package agentstep

import (
	"cmp"
	"strings"

	"github.com/tektoncd/pipeline/pkg/apis/pipeline/pod"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/agent/artifactstore"
	"weft.dev/weft/internal/agent/data"
	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/runclaim"
	"weft.dev/weft/internal/core/plan"
)

// A namespace's default artifact store is in this key of this ConfigMap.
const (
	DefaultStoreConfigMap = "weft-artifacts"
	DefaultStoreKey       = "store"
)

// DefaultStoreLookup reads the URL of the namespace's default store. It is empty if there is none.
var DefaultStoreLookup = compile.Lookup[string, string]{
	Kind: "default artifact store", Name: compile.ObjectName, Offline: compile.None[string, string],
	Describe: func(name string) string { return "the default artifact store, in ConfigMap " + name },
}

// Store is where a run keeps its artifacts.
type Store struct {
	// URL is as it was written, with any query. It is empty for a task that needs no store.
	URL string `json:"url"`
	// AccessModes are those of a store on a PersistentVolumeClaim.
	AccessModes []corev1.PersistentVolumeAccessMode `json:"accessModes,omitempty"`
	// Defaults is Tekton's default pod template, for a store on a claim.
	Defaults pod.Template `json:"defaults,omitzero"`
	// OwnClaim is set if the run creates that claim, which is then deleted with it.
	OwnClaim *corev1.PersistentVolumeClaim `json:"-"`
}

// Claim names the store's PersistentVolumeClaim, if it is on one.
func (s Store) Claim() string {
	if u, err := artifactstore.ParseURL(s.URL); err == nil && u.OnClaim() {
		return u.Host
	}
	return ""
}

// MayHave reports whether a check of this store can look for something.
func (s Store) MayHave(stored data.Stored) bool {
	u, _ := artifactstore.ParseURL(s.URL) // an invalid one has nothing
	return stored.Folder == "" || u.OnClaim() && !protocol.IsRemote(stored.Folder) || strings.HasPrefix(stored.Folder, u.Scheme+"://"+u.Host+"/")
}

// Place adds the store's claim to what a child needs, and to what decides its pod's node.
func (s Store) Place(child *plan.Child, options *children.Options) {
	if claim := s.Claim(); claim != "" {
		options.Claims, options.AccessModes = []string{claim}, children.AccessModes{claim: s.AccessModes}
		options.DefaultAffinity = s.Defaults.Affinity
	}
	if s.OwnClaim != nil {
		child.Needs = append(child.Needs[:len(child.Needs):len(child.Needs)], plan.SharedObject{Object: s.OwnClaim})
	}
}

func (s Store) keepDefaultSecurity(run *tektonv1.TaskRunSpec) {
	if template := cmp.Or(run.PodTemplate.DeepCopy(), &pod.Template{}); template.SecurityContext == nil && s.Defaults.SecurityContext != nil {
		template.SecurityContext = s.Defaults.SecurityContext.DeepCopy()
		run.PodTemplate = template
	}
}

// WithStore finds a run's store: the one that is written, or else the namespace's default, or else a claim of the run's own.
func WithStore(source *compile.Source, written, resumeKey string, then func(Store) plan.Body) plan.Body {
	return findStore(source, written, resumeKey, func(store Store) plan.Body {
		if store.Claim() == "" || source.Inherited.HasTektonDefaults() {
			return then(store)
		}
		return WithTektonDefaults(func(defaults TektonDefaults) plan.Body {
			store := store
			store.Defaults = defaults.PodTemplate
			return then(store)
		})
	})
}

func findStore(source *compile.Source, written, resumeKey string, then func(Store) plan.Body) plan.Body {
	if written != "" {
		return withNamedStore(source, "artifactStore", written, then)
	}
	return WithDefaultStore(source, func(store Store) plan.Body {
		if store.URL != "" {
			return then(store)
		}
		spec, err := runclaim.ArtifactsSpec(source.Settings)
		if err != nil {
			return plan.Fail(plan.ReasonInvalid, "the setting kfp-artifacts-size: %v", err)
		}
		return runclaim.TakeOver(source, resumeKey, runclaim.Specs{runclaim.ForArtifacts: spec}, func(taken runclaim.Taken) plan.Body {
			claim := taken.Workspace(source, runclaim.ForArtifacts, spec).Claim
			return then(Store{URL: artifactstore.ClaimURL(claim.Name, ""), AccessModes: spec.AccessModes, OwnClaim: claim})
		})
	})
}

// WithDefaultStore finds the namespace's default store. Its URL is empty if there is none.
func WithDefaultStore(source *compile.Source, then func(Store) plan.Body) plan.Body {
	// A KFP run that began under compiler version 2 never asked, and keeps its artifacts on a volume.
	none := func() plan.Body { return then(Store{}) }
	return DefaultStoreLookup.ReadOr(DefaultStoreConfigMap, none, func(url string) plan.Body {
		if url == "" {
			return none()
		}
		return withNamedStore(source, "ConfigMap "+DefaultStoreConfigMap, url, then)
	})
}

func withNamedStore(source *compile.Source, field, url string, then func(Store) plan.Body) plan.Body {
	u, err := artifactstore.ParseURL(url)
	switch {
	case err != nil:
		return plan.Fail(plan.ReasonInvalid, "%s: %v", field, err)
	case !u.OnClaim() || source.Preview != nil:
		return then(Store{URL: url})
	}
	return compile.ClaimLookup.Read(u.Host, func(claim compile.Claim) plan.Body {
		// Its pods would be pending until they time out.
		if claim.Name == "" {
			return plan.Fail(plan.ReasonInvalid, "%s: PersistentVolumeClaim %q does not exist in namespace %q; create it, or correct the name", field, u.Host, source.Namespace)
		}
		return then(Store{URL: url, AccessModes: claim.AccessModes})
	})
}

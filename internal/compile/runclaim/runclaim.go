// Package runclaim describes the PersistentVolumeClaims that a run creates for itself, and that a resume takes over.
package runclaim

import (
	"cmp"
	"fmt"
	"regexp"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"knative.dev/pkg/kmeta"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/core/plan"
)

// Purpose identifies one of a run's claims.
type Purpose string

const (
	// ForArtifacts may be shared among runs, since no attempt changes another's files.
	ForArtifacts Purpose = "artifacts"
	// ForWorkspace is KFP's. It belongs to one run at a time, since any task may change any file.
	ForWorkspace Purpose = "workspace"
)

// ClaimName returns the name of the claim that a run creates. The admission policy claims.weft.dev depends on this format.
func (p Purpose) ClaimName(run compile.Identity) string {
	return kmeta.ChildName(run.Name, "-"+string(p)+"-"+fingerprint.Hash(run.UID)[:10])
}

var namePattern = regexp.MustCompile(`-(artifacts|workspace)-[0-9a-f]{10}$`)

// IsRunClaim reports whether a name has ClaimName's format.
func IsRunClaim(name string) bool { return namePattern.MatchString(name) }

// Specs are the specs of the claims that a run may create.
type Specs map[Purpose]corev1.PersistentVolumeClaimSpec

// ArtifactsSpec returns the spec that the settings give a claim for artifacts.
func ArtifactsSpec(settings config.Settings) (corev1.PersistentVolumeClaimSpec, error) {
	spec := corev1.PersistentVolumeClaimSpec{AccessModes: []corev1.PersistentVolumeAccessMode{corev1.PersistentVolumeAccessMode(settings.ArtifactsAccessMode)}}
	if settings.ArtifactsClass != "" {
		spec.StorageClassName = new(settings.ArtifactsClass)
	}
	size, err := resource.ParseQuantity(settings.ArtifactsSize)
	if err != nil {
		return spec, fmt.Errorf("size: %.100q is not a quantity; write one such as 10Gi", settings.ArtifactsSize)
	}
	spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: size}
	return spec, nil
}

// TakeoverLookup makes the run an owner of the claims of the run that it resumes.
var TakeoverLookup = compile.Lookup[Takeover, Taken]{
	Kind: "claims to take over", Name: compile.AsJSON[Takeover](), Offline: compile.None[Takeover, Taken],
	Describe: func(takeover Takeover) string { return "the claims of run " + takeover.From.Name },
}

// Takeover requests the claims of the resumed run, for each purpose whose claim satisfies the spec that this run would use.
type Takeover struct {
	From  compile.Identity `json:"from"`
	Specs Specs            `json:"specs"`
}

// Taken names the claims that a run took over from an earlier one.
type Taken map[Purpose]string

// TakeOver takes over the claims of the run that this one resumes, if any, and passes them to then.
func TakeOver(source *compile.Source, resumeKey string, specs Specs, then func(Taken) plan.Body) plan.Body {
	if len(specs) == 0 {
		return then(nil)
	}
	return compile.WithResumedRun(source, resumeKey, func(from compile.Identity) plan.Body {
		if from.UID == "" {
			return then(nil)
		}
		// A run that began under compiler version 2 never asked, and has claims of its own.
		return TakeoverLookup.ReadOr(Takeover{From: from, Specs: specs}, func() plan.Body { return then(nil) }, then)
	})
}

// Name returns the name of the run's claim for a purpose.
func (t Taken) Name(owner *compile.Source, purpose Purpose) string {
	return cmp.Or(t[purpose], purpose.ClaimName(compile.Identity{Name: owner.Name, UID: owner.UID}))
}

// Workspace returns that claim as a volume that all of the run's tasks share, and that is deleted with it.
func (t Taken) Workspace(owner *compile.Source, purpose Purpose, spec corev1.PersistentVolumeClaimSpec) children.Workspace {
	name := t.Name(owner, purpose)
	return children.Workspace{
		WorkspaceBinding: tektonv1.WorkspaceBinding{Name: string(purpose), PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}},
		Claim:            &corev1.PersistentVolumeClaim{ObjectMeta: children.Owned(owner, name), Spec: spec},
	}
}

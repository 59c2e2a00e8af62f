package executor

import (
	"cmp"
	"regexp"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"knative.dev/pkg/kmeta"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
)

// Purpose identifies one of the two PersistentVolumeClaims that a run may create for itself.
type Purpose string

const (
	// ForArtifacts may be shared among runs, since each attempt writes only its own folder.
	ForArtifacts Purpose = artifactsWorkspace
	// ForWorkspace belongs to one run at a time, since any task may change any file.
	ForWorkspace Purpose = "workspace"
)

// ClaimName returns the name of the claim that a run creates. The admission policy claims.weft.dev depends on this format.
func (p Purpose) ClaimName(run compile.Identity) string {
	return kmeta.ChildName(run.Name, "-"+string(p)+"-"+fingerprint.Hash(run.UID)[:10])
}

var runClaimName = regexp.MustCompile(`-(artifacts|workspace)-[0-9a-f]{10}$`)

// IsRunClaim reports whether a name has ClaimName's format.
func IsRunClaim(name string) bool { return runClaimName.MatchString(name) }

// TakeoverLookup makes the run an owner of the claims of the run that it resumes.
var TakeoverLookup = compile.Lookup[Takeover, TakenClaims]{
	Kind: "claims to take over", Name: compile.AsJSON[Takeover](), Offline: compile.None[Takeover, TakenClaims],
	Describe: func(takeover Takeover) string { return "the claims of run " + takeover.From.Name },
}

// Takeover requests the claims of the resumed run, for each purpose whose claim satisfies the spec that this run would use.
type Takeover struct {
	From  compile.Identity                             `json:"from"`
	Specs map[Purpose]corev1.PersistentVolumeClaimSpec `json:"specs"`
}

// TakenClaims names the claims that a run took over from an earlier one.
type TakenClaims map[Purpose]string

// TakeOver takes over the claims of the run that this one resumes, if any, and passes them to then.
func (r Run) TakeOver(then func(TakenClaims) plan.Body) plan.Body {
	earlier, specs := r.Source.Annotations[weft.ResumeFromAnnotation], r.claimSpecs()
	// A run in or under a finally task reuses nothing, so it starts with empty volumes.
	if earlier == "" || len(specs) == 0 || r.Source.IsCleanup() {
		return then(nil)
	}
	return compile.ResumedRunLookup.Read(earlier, func(from compile.Identity) plan.Body {
		if from.UID == "" {
			return then(nil)
		}
		// A run that began under compiler version 2 never asked, and has claims of its own.
		return TakeoverLookup.ReadOr(Takeover{From: from, Specs: specs}, func() plan.Body { return then(nil) }, then)
	})
}

// claimSpecs returns the specs of the claims that the run may create. It omits an invalid spec, which the first task that needs
// the claim reports.
func (r Run) claimSpecs() map[Purpose]corev1.PersistentVolumeClaimSpec {
	specs := map[Purpose]corev1.PersistentVolumeClaimSpec{}
	_, bound := children.Workspaces(r.Source)[artifactsWorkspace]
	if spec, err := r.artifactsSpec(); err == nil && r.Root == "" && !bound {
		specs[ForArtifacts] = spec
	}
	if workspace := r.Config.Workspace; workspace != nil {
		if spec, err := workspaceSpec(workspace); err == nil {
			specs[ForWorkspace] = spec
		}
	}
	return specs
}

func (r Run) artifactsSpec() (corev1.PersistentVolumeClaimSpec, error) {
	settings := Config.In(r.Source.Settings)
	spec, err := claimSpec(settings.ArtifactsSize, settings.ArtifactsAccessMode)
	if settings.ArtifactsClass != "" {
		spec.StorageClassName = new(settings.ArtifactsClass)
	}
	return spec, err
}

// claimOwner returns a copy of Source with the name and UID of the run that owns the claims.
func (r Run) claimOwner() *compile.Source {
	owner := *r.Source
	if r.Owner != nil {
		owner.Name, owner.UID = r.Owner.Name, r.Owner.UID
	}
	return &owner
}

func (r Run) claimName(purpose Purpose) string {
	owner := r.claimOwner()
	return cmp.Or(r.Taken[purpose], purpose.ClaimName(compile.Identity{Name: owner.Name, UID: owner.UID}))
}

// runClaim is a claim that all of the run's tasks share, and that is deleted with it.
func (r Run) runClaim(purpose Purpose, spec corev1.PersistentVolumeClaimSpec) children.Workspace {
	name := r.claimName(purpose)
	return children.Workspace{
		WorkspaceBinding: tektonv1.WorkspaceBinding{Name: string(purpose), PersistentVolumeClaim: claimSource(name).PersistentVolumeClaim},
		Claim:            &corev1.PersistentVolumeClaim{ObjectMeta: children.Owned(r.claimOwner(), name), Spec: spec},
	}
}

// DeleteWorkspace deletes the workspace's claim. The deletion is a child, so it is journaled and survives a controller restart.
func (r Run) DeleteWorkspace() plan.Child {
	return plan.Child{Kind: children.ClaimChangeKind, Build: func(attempt plan.Attempt) (plan.Object, error) {
		return &children.ClaimChange{ObjectMeta: children.Owned(r.Source, attempt.Name), Free: r.claimName(ForWorkspace)}, nil
	}}
}

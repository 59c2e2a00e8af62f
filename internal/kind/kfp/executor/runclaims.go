package executor

import (
	"cmp"
	"regexp"

	tekton "github.com/tektoncd/pipeline/pkg/apis/pipeline"
	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"knative.dev/pkg/kmeta"

	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/fingerprint"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/pkg/apis/weft"
)

// Purpose says which of a run's own claims is meant.
type Purpose string

const (
	// ForArtifacts may be shared among runs, since each attempt writes only its own folder.
	ForArtifacts Purpose = artifactsWorkspace
	// ForWorkspace belongs to one run at a time, since any task may change any file.
	ForWorkspace Purpose = "workspace"
)

// ClaimName names the claim that a run makes. The admission policy claims.weft.dev knows these names.
func (p Purpose) ClaimName(run compile.Identity) string {
	return kmeta.ChildName(run.Name, "-"+string(p)+"-"+fingerprint.Hash(run.UID)[:10])
}

var runClaimName = regexp.MustCompile(`-(artifacts|workspace)-[0-9a-f]{10}$`)

// IsRunClaim reports whether a name is one that ClaimName gives.
func IsRunClaim(name string) bool { return runClaimName.MatchString(name) }

// TakeoverLookup makes the run an owner of the claims of the run that it resumes.
var TakeoverLookup = compile.Lookup[Takeover, Taken]{
	Kind: "claims to take over", Name: compile.AsJSON[Takeover](), Offline: compile.None[Takeover, Taken],
	Describe: func(takeover Takeover) string { return "the claims of run " + takeover.From.Name },
}

// Takeover asks for the claims of the run that is resumed, where they are what this run would make.
type Takeover struct {
	From  compile.Identity                             `json:"from"`
	Specs map[Purpose]corev1.PersistentVolumeClaimSpec `json:"specs"`
}

// Taken names the claims that a run has from an earlier one.
type Taken map[Purpose]string

// TakeOver goes on with the claims of the run that this one resumes, if there is one.
func (r Run) TakeOver(then func(Taken) plan.Body) plan.Body {
	earlier, specs := r.Source.Annotations[weft.ResumeFromAnnotation], r.claimSpecs()
	// A pipeline's finally task reuses nothing, so it starts on empty volumes.
	if earlier == "" || len(specs) == 0 || r.Source.Labels[tekton.MemberOfLabelKey] == tektonv1.PipelineFinallyTasks {
		return then(nil)
	}
	return compile.ResumedRunLookup.Read(earlier, func(from compile.Identity) plan.Body {
		if from.UID == "" {
			return then(nil)
		}
		return TakeoverLookup.Read(Takeover{From: from, Specs: specs}, then)
	})
}

// claimSpecs gives the claims that the run may make. A spec with a fault is left for the task that needs it to report.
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
	settings := r.Source.Settings
	spec, err := claimSpec(Config.In(settings).ArtifactsSize, Config.In(settings).ArtifactsAccessMode)
	if Config.In(settings).ArtifactsClass != "" {
		spec.StorageClassName = new(Config.In(settings).ArtifactsClass)
	}
	return spec, err
}

// claimOwner is the source, as the run that owns the claims.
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

// ownClaim is a claim that all of the run's tasks share, and that is deleted with it.
func (r Run) ownClaim(purpose Purpose, spec corev1.PersistentVolumeClaimSpec) children.Workspace {
	name := r.claimName(purpose)
	return children.Workspace{
		WorkspaceBinding: tektonv1.WorkspaceBinding{Name: string(purpose), PersistentVolumeClaim: claimSource(name).PersistentVolumeClaim},
		Claim:            &corev1.PersistentVolumeClaim{ObjectMeta: children.Owned(r.claimOwner(), name), Spec: spec},
	}
}

// FreeWorkspace deletes the workspace's claim. It is a child, so that a restart cannot lose it.
func (r Run) FreeWorkspace() plan.Child {
	return plan.Child{Kind: children.ClaimChangeKind, Build: func(attempt plan.Attempt) (plan.Object, error) {
		return &children.ClaimChange{ObjectMeta: children.Owned(r.Source, attempt.Name), Free: r.claimName(ForWorkspace)}, nil
	}}
}

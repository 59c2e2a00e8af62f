package executor

import (
	"strings"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/agent/artifactstore"
	"weft.dev/weft/internal/compile"
	"weft.dev/weft/internal/compile/agentstep"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/compile/runclaim"
	"weft.dev/weft/internal/core/plan"
)

// WithRoot returns the run with an artifact root: a URI in object storage, a claim:// URL, or "" for the run's own volume.
func (r Run) WithRoot(root string) Run {
	r.Root = root
	if u, err := artifactstore.ParseURL(root); err == nil && u.OnClaim() {
		r.Root, r.claimRoot = "", u
	}
	return r
}

// WithDefaultRoot continues with root or, if that is empty, with the namespace's default store. It continues with ""
// if the run binds a workspace for its artifacts, and if the default is a registry, which cannot have plain files.
func WithDefaultRoot(source *compile.Source, root string, then func(root string) plan.Body) plan.Body {
	if _, bound := children.Workspaces(source)[artifactsWorkspace]; bound || root != "" {
		return then(root)
	}
	return agentstep.WithDefaultStore(source, func(store agentstep.Store) plan.Body {
		if strings.HasPrefix(store.URL, artifactstore.SchemeOCI+"://") {
			return then("")
		}
		return then(store.URL)
	})
}

// boundArtifacts returns the volume that the user has chosen for the artifacts, if any.
func (r Run) boundArtifacts() (children.Workspace, bool) {
	if root := r.claimRoot; root.OnClaim() {
		binding := tektonv1.WorkspaceBinding{Name: artifactsWorkspace, SubPath: root.Path, PersistentVolumeClaim: claimSource(root.Host).PersistentVolumeClaim}
		return children.Workspace{WorkspaceBinding: binding}, true
	}
	bound, isBound := children.Workspaces(r.Source)[artifactsWorkspace]
	return bound, isBound
}

// storeURL says where the run's artifacts are, so that the CLI can fetch them.
func (r Run) storeURL() string {
	switch bound, isBound := r.boundArtifacts(); {
	case r.Root != "":
		return r.Root
	case !isBound:
		return artifactstore.ClaimURL(r.claimName(runclaim.ForArtifacts), "")
	case bound.PersistentVolumeClaim != nil:
		return artifactstore.ClaimURL(bound.PersistentVolumeClaim.ClaimName, bound.SubPath)
	default:
		return ""
	}
}

// TakeOver takes over the claims of the run that this one resumes, if any, and passes them to then.
func (r Run) TakeOver(then func(runclaim.Taken) plan.Body) plan.Body {
	return runclaim.TakeOver(r.Source, "", r.claimSpecs(), then)
}

// claimSpecs returns the specs of the claims that the run may create. It omits an invalid spec, which the first task that needs
// the claim reports.
func (r Run) claimSpecs() runclaim.Specs {
	specs := runclaim.Specs{}
	_, bound := r.boundArtifacts()
	if spec, err := runclaim.ArtifactsSpec(r.Source.Settings); err == nil && r.Root == "" && !bound {
		specs[runclaim.ForArtifacts] = spec
	}
	if workspace := r.Config.Workspace; workspace != nil {
		if spec, err := workspaceSpec(workspace); err == nil {
			specs[runclaim.ForWorkspace] = spec
		}
	}
	return specs
}

// claimOwner returns a copy of Source with the name and UID of the run that owns the claims.
func (r Run) claimOwner() *compile.Source {
	owner := *r.Source
	if r.Owner != nil {
		owner.Name, owner.UID = r.Owner.Name, r.Owner.UID
	}
	return &owner
}

func (r Run) claimName(purpose runclaim.Purpose) string { return r.Taken.Name(r.claimOwner(), purpose) }

func (r Run) runClaim(purpose runclaim.Purpose, spec corev1.PersistentVolumeClaimSpec) children.Workspace {
	return r.Taken.Workspace(r.claimOwner(), purpose, spec)
}

// DeleteWorkspace deletes the workspace's claim. The deletion is a child, so it is journaled and survives a controller restart.
func (r Run) DeleteWorkspace() plan.Child {
	return plan.Child{Kind: children.ClaimChangeKind, Build: func(attempt plan.Attempt) (plan.Object, error) {
		return &children.ClaimChange{ObjectMeta: children.Owned(r.Source, attempt.Name), Free: r.claimName(runclaim.ForWorkspace)}, nil
	}}
}

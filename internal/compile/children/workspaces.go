package children

import (
	"crypto/sha256"
	"fmt"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"
	"knative.dev/pkg/kmap"
	"knative.dev/pkg/kmeta"

	"weft.dev/weft/internal/compile"
)

// Workspace is one of the run's volumes.
type Workspace struct {
	tektonv1.WorkspaceBinding
	// Claim is the claim to create if the run has a volumeClaimTemplate. All of the run's children share it.
	Claim *corev1.PersistentVolumeClaim
}

// Bindings converts the run's workspaces to tekton.dev/v1.
func Bindings(source *compile.Source) []tektonv1.WorkspaceBinding {
	var bindings []tektonv1.WorkspaceBinding
	for _, w := range source.Spec.Workspaces {
		bindings = append(bindings, tektonv1.WorkspaceBinding(w))
	}
	return bindings
}

// Workspaces returns the run's volumes by name.
func Workspaces(source *compile.Source) map[string]Workspace {
	workspaces := map[string]Workspace{}
	for _, binding := range Bindings(source) {
		w := Workspace{WorkspaceBinding: binding}
		if template := w.VolumeClaimTemplate; template != nil {
			w.Claim = sharedClaim(source, w.Name, template)
			w.VolumeClaimTemplate = nil
			w.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: w.Claim.Name}
		}
		workspaces[w.Name] = w
	}
	return workspaces
}

func sharedClaim(source *compile.Source, workspace string, template *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
	sum := sha256.Sum256([]byte(string(source.UID) + workspace))
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: Owned(source, kmeta.ChildName(source.Name, fmt.Sprintf("-%x", sum[:5]))),
		Spec:       template.Spec,
	}
	claim.Annotations = template.Annotations
	claim.Labels = kmap.Union(template.Labels, claim.Labels)
	return claim
}

package executor

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"weft.dev/weft/internal/agent/protocol"
	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
)

// These images are never pulled. They mark tasks that create or delete a PersistentVolumeClaim, which the controller does itself.
const (
	createClaimImage = "argostub/createpvc"
	deleteClaimImage = "argostub/deletepvc"
)

// claimInputs are those of createpvc. deletepvc has only the name.
type claimInputs struct {
	Name        string                            `json:"pvc_name"`
	Suffix      string                            `json:"pvc_name_suffix"`
	AccessModes []string                          `json:"access_modes"`
	Size        string                            `json:"size"`
	Class       *string                           `json:"storage_class_name"`
	Volume      string                            `json:"volume_name"`
	Annotations map[string]string                 `json:"annotations"`
	DataSource  *corev1.TypedLocalObjectReference `json:"data_source"`
}

// claimChange compiles createpvc or deletepvc. The change is a child, so it is journaled before it happens. It is never cached or reused.
func (j Job) claimChange(fill func(*children.ClaimChange, claimInputs) error) plan.Body {
	if !Config.In(j.Source.Settings).ManageClaims {
		return plan.Fail(plan.ReasonInvalid, "%s is turned off, since it acts with the controller's rights; "+
			"have the operator set kfp-manage-claims to true, or mount a claim that exists", j.Executor.Container.Image)
	}
	given := map[string]plan.Value{}
	for name := range j.Component.Inputs.Parameters {
		value, present := j.Inputs.Parameters[name]
		if protocol.ContainsSpilled(value) {
			return plan.Fail(plan.ReasonInvalid, "%v", tooLarge(fmt.Sprintf("input %q", name)))
		}
		if present {
			given[name] = value
		}
	}
	inputs, err := decode[claimInputs](plan.MapOf(given))
	if err != nil {
		return plan.Fail(plan.ReasonInvalid, "the inputs of %s: %v", j.Executor.Container.Image, err)
	}
	return plan.Child{Kind: children.ClaimChangeKind, Build: func(attempt plan.Attempt) (plan.Object, error) {
		change := &children.ClaimChange{ObjectMeta: children.Owned(j.Source, attempt.Name), Run: j.JobUID, RunBegan: j.Created}
		return change, fill(change, inputs)
	}}
}

func (j Job) claimToCreate(change *children.ClaimChange, inputs claimInputs) error {
	name := inputs.Name
	switch {
	case name != "" && inputs.Suffix != "":
		return errors.New("pvc_name and pvc_name_suffix are both set; give one")
	case len(inputs.AccessModes) == 0:
		return errors.New("access_modes is empty; give one, such as ReadWriteOnce")
	case name == "":
		name = uuidOf(string(j.Source.UID), change.Name) + inputs.Suffix
	}
	spec, err := claimSpec(inputs.Size, inputs.AccessModes...)
	spec.StorageClassName, spec.VolumeName = inputs.Class, inputs.Volume
	if source := inputs.DataSource; source != nil && *source != (corev1.TypedLocalObjectReference{}) {
		spec.DataSource = source
	}
	// The claim has no owner. As on Kubeflow, it stays until a deletepvc task removes it.
	change.Create = &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: j.Source.Namespace, Annotations: inputs.Annotations}, Spec: spec,
	}
	return errors.Join(err, checkName(name))
}

func (Job) claimToDelete(change *children.ClaimChange, inputs claimInputs) error {
	change.Delete = inputs.Name
	return checkName(inputs.Name)
}

package v1alpha1

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/apis"
)

// Approval is a person's answer to an approval task. It cannot be changed once created.
//
// +genclient
// +genclient:noStatus
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:resource:categories=weft
// +kubebuilder:printcolumn:name=Run,type=string,JSONPath=.spec.run
// +kubebuilder:printcolumn:name=Decision,type=string,JSONPath=.spec.decision
// +kubebuilder:printcolumn:name=Approver,type=string,JSONPath=.spec.approver.name
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
type Approval struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the answer.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="an Approval cannot be changed; create another"
	Spec ApprovalSpec `json:"spec"`
}

// ApprovalSpec says who decided what.
type ApprovalSpec struct {
	// Run is the name of the CustomRun.
	// +kubebuilder:validation:MinLength=1
	Run string `json:"run"`
	// Request is from the run's status.extraFields.approvals. It stands for one attempt of one task of one run.
	// +kubebuilder:validation:MinLength=1
	Request string `json:"request"`
	// Decision is approve or reject.
	// +kubebuilder:validation:Enum=approve;reject
	Decision Decision `json:"decision"`
	// Comment becomes the task's comment result.
	// +kubebuilder:validation:MaxLength=4096
	Comment string `json:"comment,omitempty"`
	// Params are the values of the approval's params. An Approval that approves with a wrong or missing one is ignored.
	Params []ApprovalParam `json:"params,omitempty"`
	// Approver is whoever the API server authenticated. The webhook overwrites anything given here.
	// +optional
	Approver Approver `json:"approver,omitzero"`
}

// ApprovalParam is what an approver gives for one param. Set the field of its type.
type ApprovalParam struct {
	// Name is the param's name.
	Name string `json:"name"`
	// Value is that of a string.
	Value string `json:"value,omitempty"`
	// Array is that of an array.
	Array *[]string `json:"array,omitempty"`
	// Object is that of an object.
	Object *map[string]string `json:"object,omitempty"`
}

// Decision is the answer to an approval task.
type Decision string

// The values of Decision.
const (
	DecisionApprove Decision = "approve"
	DecisionReject  Decision = "reject"
)

// Approver is an authenticated user.
type Approver struct {
	// Name is the user's name.
	Name string `json:"name"`
	// Groups are the user's groups.
	Groups []string `json:"groups,omitempty"`
}

// ApprovalList is a list of Approvals.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type ApprovalList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Approval `json:"items"`
}

// SetDefaults sets a new Approval's approver to the user who creates it.
func (a *Approval) SetDefaults(ctx context.Context) {
	if user := apis.GetUserInfo(ctx); user != nil && apis.IsInCreate(ctx) {
		a.Spec.Approver = Approver{Name: user.Username, Groups: user.Groups}
	}
}

// Validate has nothing to add to the schema's rules.
func (a *Approval) Validate(context.Context) *apis.FieldError { return nil }

// Package v1 contains KeptnTaskDefinition, whose five versions share these fields.
//
// Its CRD is written by hand: five generated copies of a Container's schema are too large for kubectl apply.
//
// +kubebuilder:skip
package v1

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The names of the kind.
const (
	GroupName = "lifecycle.keptn.sh"
	Kind      = "KeptnTaskDefinition"
)

// Resource is the stored version of the kind.
var Resource = schema.GroupVersionResource{Group: GroupName, Version: "v1", Resource: "keptntaskdefinitions"}

// CodeKey is the key of a ConfigMap that contains a script.
const CodeKey = "code"

// KeptnTaskDefinition is a script or a container that a task can run.
type KeptnTaskDefinition struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   Spec   `json:"spec,omitzero"`
	Status Status `json:"status,omitzero"`
}

// ConfigMapName names the ConfigMap that contains the definition's inline code.
func (d *KeptnTaskDefinition) ConfigMapName() string {
	const longest = 245
	return "keptnfn-" + strings.TrimRight(d.Name[:min(len(d.Name), longest)], "-.")
}

// Reference points to the definition, for an event about it.
func (d *KeptnTaskDefinition) Reference() *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: Resource.GroupVersion().String(), Kind: Kind, Namespace: d.Namespace, Name: d.Name, UID: d.UID}
}

// Spec has exactly one of Deno, Function, Python and Container.
type Spec struct {
	Deno *Script `json:"deno,omitempty"`
	// Function is the old name of Deno.
	Function  *Script           `json:"function,omitempty"`
	Python    *Script           `json:"python,omitempty"`
	Container *corev1.Container `json:"container,omitempty"`

	// Retries counts the attempts after the first. The default is 10.
	Retries *int32 `json:"retries,omitempty"`
	// Timeout covers all attempts together. The default is 5m, and 0 is no limit.
	Timeout *Duration `json:"timeout,omitempty"`
	// TTLSecondsAfterFinished is how long a finished run keeps its TaskRuns. The default is 300.
	TTLSecondsAfterFinished *int32 `json:"ttlSecondsAfterFinished,omitempty"`

	ServiceAccount               Reference                     `json:"serviceAccount,omitzero"`
	AutomountServiceAccountToken Automount                     `json:"automountServiceAccountToken,omitzero"`
	ImagePullSecrets             []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
}

// Script returns the spec's script in whichever language, or nil.
func (s *Spec) Script() *Script { return cmp.Or(s.Deno, s.Function, s.Python) }

// Script is code and its inputs. Of the sources of code, the first that is set counts.
type Script struct {
	// FunctionRef names the definition that supplies the code and the runtime.
	FunctionRef Reference `json:"functionRef,omitzero"`
	Inline      Inline    `json:"inline,omitzero"`
	// InlineRef is how one of Keptn's own samples spells Inline.
	InlineRef    Inline    `json:"inlineRef,omitzero"`
	ConfigMapRef Reference `json:"configMapRef,omitzero"`
	HTTPRef      HTTPRef   `json:"httpRef,omitzero"`

	Parameters       Parameters       `json:"parameters,omitzero"`
	SecureParameters SecureParameters `json:"secureParameters,omitzero"`
	// CmdParameters contains options for the Python interpreter.
	CmdParameters string `json:"cmdParameters,omitempty"`
}

// InlineCode returns the code that the script contains itself, if any.
func (s *Script) InlineCode() string { return cmp.Or(s.Inline.Code, s.InlineRef.Code) }

// Reference names an object.
type Reference struct {
	Name string `json:"name,omitempty"`
}

// Inline is code in the definition.
type Inline struct {
	Code string `json:"code,omitempty"`
}

// HTTPRef is code that the pod downloads.
type HTTPRef struct {
	URL string `json:"url,omitempty"`
}

// Parameters reach the script as JSON, in DATA.
type Parameters struct {
	Map map[string]string `json:"map,omitempty"`
}

// SecureParameters names a Secret whose key SECURE_DATA reaches the script under that name.
type SecureParameters struct {
	Secret string `json:"secret,omitempty"`
}

// Automount says whether the pod gets its ServiceAccount's token.
type Automount struct {
	Type *bool `json:"type,omitempty"`
}

// Duration is text such as 90s, or the number 0.
type Duration struct{ metav1.Duration }

// UnmarshalJSON implements json.Unmarshaler.
func (d *Duration) UnmarshalJSON(data []byte) error {
	if string(data) == "0" {
		*d = Duration{}
		return nil
	}
	return d.Duration.UnmarshalJSON(data)
}

// Status says where a definition's code is.
type Status struct {
	Function FunctionStatus `json:"function,omitzero"`
}

// FunctionStatus names the ConfigMap of the inline or referenced code, while that exists.
type FunctionStatus struct {
	ConfigMap string `json:"configMap,omitempty"`
}

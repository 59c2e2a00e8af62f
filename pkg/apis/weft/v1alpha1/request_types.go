package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// ResourceTask acts on one Kubernetes object, from a pod with the task's ServiceAccount. Its result name is the object's name.
type ResourceTask struct {
	// Action is create, apply, patch, delete or wait.
	Action ResourceAction `json:"action"`
	// Manifest is the object or, for patch, the fields to change. For delete and wait it needs only apiVersion, kind and
	// metadata.name. References in it give text, and {$cel: EXPRESSION} gives a value of any type.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Manifest *runtime.RawExtension `json:"manifest"`
	// JSONPatch is a list of RFC 6902 operations, which patch sends in place of the manifest's fields.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	JSONPatch *runtime.RawExtension `json:"jsonPatch,omitempty"`
	// SucceedWhen is CEL over object. The task waits until it is true.
	SucceedWhen string `json:"succeedWhen,omitempty"`
	// FailWhen is CEL over object. True ends the wait, and fails the task.
	FailWhen string `json:"failWhen,omitempty"`
	// Results are taken from the object as it is at the end.
	Results []ResourceResult `json:"results,omitempty"`
}

// ResourceAction is what a resource task does.
type ResourceAction string

// The values of ResourceAction.
const (
	ResourceCreate ResourceAction = "create"
	ResourceApply  ResourceAction = "apply"
	ResourcePatch  ResourceAction = "patch"
	ResourceDelete ResourceAction = "delete"
	ResourceWait   ResourceAction = "wait"
)

// ResourceResult is a result of a resource task.
type ResourceResult struct {
	// Name is how later tasks refer to it.
	Name string `json:"name"`
	// CEL computes it from object, as in object.status.succeeded.
	CEL string `json:"cel"`
}

// HTTPTask sends one request from a pod. Its results are status and body.
type HTTPTask struct {
	// URL starts with http:// or https://. A reference in its path or query is percent-encoded.
	URL string `json:"url"`
	// Method is GET by default, and POST with a body.
	Method string `json:"method,omitempty"`
	// Headers are added to the request.
	Headers []HTTPHeader `json:"headers,omitempty"`
	// Body is text, or an object or a list that is sent as JSON. In those, {$cel: EXPRESSION} gives a value of any type.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Body *runtime.RawExtension `json:"body,omitempty"`
	// SucceedWhen is CEL over response.status, response.body and response.headers. The default is a status from 200 to 299.
	SucceedWhen string `json:"succeedWhen,omitempty"`
}

// HTTPHeader is one header of a request.
type HTTPHeader struct {
	// Name is the header's name.
	Name string `json:"name"`
	// Value may contain references. With secretKeyRef it comes first, as "Bearer " does.
	Value string `json:"value,omitempty"`
	// SecretKeyRef names a key of a Secret, which only the pod reads.
	SecretKeyRef *corev1.SecretKeySelector `json:"secretKeyRef,omitempty"`
}

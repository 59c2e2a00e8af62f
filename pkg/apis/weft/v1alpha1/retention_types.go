package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Retention says how long finished runs are kept. Each time counts from a run's end, and an edit applies to the runs that
// have finished too. A field that a RunConfiguration lacks is its definition's, or else the cluster's. By default nothing is deleted.
//
// A KFPPipeline has no webhook, so the schema itself refuses a duration that no client could decode.
//
// +kubebuilder:validation:XValidation:rule="[self.?afterSuccess.orValue('0s'), self.?afterFailure.orValue('0s'), self.?succeededPods.orValue('0s')].all(d, d.matches('^([0-9]{1,6}([.][0-9]{1,9})?(ms|s|m|h)){1,3}$') && duration(d) >= duration('0s'))",message="write each time in hours, minutes and seconds, such as 168h for a week"
type Retention struct {
	// AfterSuccess is how long a run that succeeded is kept, such as 168h.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=40
	AfterSuccess *metav1.Duration `json:"afterSuccess,omitempty"`
	// AfterFailure is how long any other run is kept.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=40
	AfterFailure *metav1.Duration `json:"afterFailure,omitempty"`
	// SucceededPods is how long a run's succeeded pods, and so their logs, are kept.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=40
	SucceededPods *metav1.Duration `json:"succeededPods,omitempty"`
}

package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"weft.dev/weft/pkg/apis/jobsmanager"
)

// Kind is the group's one kind.
const Kind = "ManagedJob"

var (
	// SchemeGroupVersion is the group and version of ManagedJob.
	SchemeGroupVersion = schema.GroupVersion{Group: jobsmanager.GroupName, Version: "v1beta1"}
	// ManagedJobs is its resource.
	ManagedJobs = SchemeGroupVersion.WithResource("managedjobs")
)

// AddToScheme registers the kind.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(SchemeGroupVersion, &ManagedJob{}, &ManagedJobList{})
	metav1.AddToGroupVersion(scheme, SchemeGroupVersion)
	return nil
}

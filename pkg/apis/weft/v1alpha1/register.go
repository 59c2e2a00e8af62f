package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"weft.dev/weft/pkg/apis/weft"
)

// SchemeGroupVersion is the group and version of these kinds.
var SchemeGroupVersion = schema.GroupVersion{Group: weft.GroupName, Version: "v1alpha1"}

// Resource qualifies a resource name with the group.
func Resource(resource string) schema.GroupResource {
	return SchemeGroupVersion.WithResource(resource).GroupResource()
}

// AddToScheme registers these kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(SchemeGroupVersion,
		&Graph{}, &GraphList{},
		&Journal{}, &JournalList{},
		&Approval{}, &ApprovalList{},
		&Semaphore{}, &SemaphoreList{},
		&CacheEntry{}, &CacheEntryList{},
		&ClaimHistory{}, &ClaimHistoryList{},
		&KFPPipeline{}, &KFPPipelineList{},
		&KFPPipelineVersion{}, &KFPPipelineVersionList{},
		&RunConfiguration{}, &RunConfigurationList{},
	)
	metav1.AddToGroupVersion(scheme, SchemeGroupVersion)
	return nil
}

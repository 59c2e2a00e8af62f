// Package v1alpha1 contains the kinds of weft.dev/v1alpha1.
//
// +k8s:deepcopy-gen=package
// +groupName=weft.dev
package v1alpha1

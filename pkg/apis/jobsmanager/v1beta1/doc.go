// Package v1beta1 contains the kind of jobsmanager.raczylo.com/v1beta1.
//
// +k8s:deepcopy-gen=package
// +groupName=jobsmanager.raczylo.com
package v1beta1

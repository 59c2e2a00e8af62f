// Package kube contains what any controller needs of the Kubernetes API: the classes of its errors, finalizer patches,
// optional API groups, and the wiring of informers and queues. Nothing in it or beneath it knows of runs or kinds.
package kube

import (
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"weft.dev/weft/pkg/apis/weft"
)

// IsRefused reports whether the API server rejected a request for good, as admission does with an invalid object.
// Any other error may be transient, so the caller waits and tries again.
func IsRefused(err error) bool {
	switch {
	case err == nil, IsMissingPermission(err):
		return false
	case apierrors.IsForbidden(err):
		// A full quota frees up, a late Create is sent again, and a terminating namespace takes the run with it.
		transient := []string{exceededQuota, weft.CreateByAnnotation, "status unknown for quota", "is being terminated", "not yet ready to handle request"}
		return !slices.ContainsFunc(transient, func(text string) bool { return strings.Contains(err.Error(), text) })
	default:
		return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || IsTooLarge(err)
	}
}

// deniedByAuthorizer matches the message of ForbiddenStatusError in k8s.io/apiserver. It is anchored at
// the start, because the message of an admission webhook or policy can quote such a text further on.
var deniedByAuthorizer = regexp.MustCompile(`^\S+( "[^"]*")? is forbidden: User "(\\.|[^"\\])*" cannot \S+ resource "`)

// IsMissingPermission reports whether RBAC denied a request that Weft's own ClusterRole should allow. An operator
// can correct the role, and one such mistake must not fail every run in the cluster, so runs wait for it.
//
// It is false for the resources that only a folder of config/compat grants. An install may lack those
// permissions on purpose, and a run that waited for one would never end.
func IsMissingPermission(err error) bool {
	denial, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsForbidden(denial) {
		return false
	}
	status := denial.Status()
	// The details of a 403 have the resource in the field Kind.
	return status.Details != nil && isInCoreRole(status.Details.Group, status.Details.Kind) && deniedByAuthorizer.MatchString(status.Message)
}

// isInCoreRole reports whether every install grants the controller a resource, in config/200-controller-rbac.yaml.
func isInCoreRole(group, resource string) bool {
	if group == "" {
		return slices.Contains([]string{"configmaps", "events", "persistentvolumeclaims", "pods"}, resource)
	}
	return group == "tekton.dev" || group == weft.GroupName
}

// IsLate reports whether the API server refused a Create because its deadline had passed.
func IsLate(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), weft.CreateByAnnotation)
}

// MayBeStored reports whether a write that returned an error may have been stored all the same, or may yet be.
func MayBeStored(err error) bool {
	if answer, answered := errors.AsType[*apierrors.StatusError](err); answered {
		// A webhook that cannot be reached gives a 500, as does an etcd that is slow to commit.
		return answer.Status().Code >= http.StatusInternalServerError && !IsTooLarge(err) && !strings.Contains(err.Error(), "failed calling webhook")
	}
	return err != nil && !utilnet.IsConnectionRefused(err)
}

const exceededQuota = "exceeded quota"

// ExceededResources names the resources, such as count/pods, whose ResourceQuota a message says is full.
func ExceededResources(message string) []string {
	_, details, _ := strings.Cut(message, exceededQuota)
	_, requested, _ := strings.Cut(details, "requested: ")
	requested, _, _ = strings.Cut(requested, ", used: ")
	var resources []string
	for amount := range strings.SplitSeq(requested, ",") {
		if resource, _, found := strings.Cut(amount, "="); found {
			resources = append(resources, resource)
		}
	}
	return resources
}

// IsTooLarge reports whether an object was rejected for its size. etcd's own limits arrive as internal errors.
func IsTooLarge(err error) bool {
	return err != nil && (apierrors.IsRequestEntityTooLargeError(err) ||
		strings.Contains(err.Error(), "request is too large") || strings.Contains(err.Error(), "larger than max"))
}

// Package kube contains what any controller needs of the Kubernetes API: the classes of its errors, optional API groups,
// and the wiring of informers and queues. Nothing in it or beneath it knows of runs or kinds.
package kube

import (
	"errors"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"weft.dev/weft/pkg/apis/weft"
)

// IsRefused reports whether the API server rejected a request for good. Any other error may pass.
func IsRefused(err error) bool {
	switch {
	case err == nil:
		return false
	case apierrors.IsForbidden(err):
		// A full quota frees up, a late Create is sent again, and a namespace that is going takes the run with it.
		passing := []string{exceededQuota, weft.CreateByAnnotation, "status unknown for quota", "is being terminated", "not yet ready to handle request"}
		for _, sign := range passing {
			if strings.Contains(err.Error(), sign) {
				return false
			}
		}
		return true
	default:
		return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || IsTooLarge(err)
	}
}

// IsLate reports whether the API server refused a Create because its deadline had passed.
func IsLate(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), weft.CreateByAnnotation)
}

// MayBeStored reports whether a write that gave an error may have been stored all the same, or may yet be.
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

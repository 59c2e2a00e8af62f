package child

import (
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Refused reports whether the API server rejected a request for good. Any other error may pass.
func Refused(err error) bool {
	switch {
	case err == nil:
		return false
	case apierrors.IsForbidden(err):
		// A full quota frees up, and a namespace that is going takes the run with it.
		passing := []string{"exceeded quota", "status unknown for quota", "is being terminated", "not yet ready to handle request"}
		for _, sign := range passing {
			if strings.Contains(err.Error(), sign) {
				return false
			}
		}
		return true
	default:
		return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || TooLarge(err)
	}
}

// TooLarge reports whether an object was rejected for its size. etcd's own limits arrive as internal errors.
func TooLarge(err error) bool {
	return err != nil && (apierrors.IsRequestEntityTooLargeError(err) ||
		strings.Contains(err.Error(), "request is too large") || strings.Contains(err.Error(), "larger than max"))
}

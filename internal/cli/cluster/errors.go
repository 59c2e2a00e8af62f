package cluster

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

var denial = regexp.MustCompile(`User ("[^"]*") cannot (\w+) resource "([^"]*)" in API group "[^"]*" (.*)`)

// Explain rewords a connection, authentication or RBAC error as one sentence. It returns any other error's own text.
func (c *Connection) Explain(err error) string {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Sprintf("cannot reach the cluster at %s: %v", c.host, failed.Err)
	}
	switch {
	case DeniedMessage(err) != "":
		return DeniedMessage(err)
	case apierrors.IsUnauthorized(err):
		return fmt.Sprintf("the cluster at %s does not accept your credentials; log in again", c.host)
	case apierrors.IsNotFound(err) && !IsAbsent(err):
		return fmt.Sprintf("Tekton or Weft is not installed in the cluster at %s", c.host)
	default:
		return err.Error()
	}
}

// DeniedMessage says which request RBAC denied. It is empty for any other error.
func DeniedMessage(err error) string {
	words := denial.FindStringSubmatch(err.Error())
	if !apierrors.IsForbidden(err) || words == nil {
		return ""
	}
	return fmt.Sprintf("user %s may not %s %s %s", words[1], words[2], words[3], words[4])
}

// IsAbsent reports whether a NotFound is for one object. The API server also answers 404 when the CRD is not installed.
func IsAbsent(err error) bool {
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)
}

// IsTransient reports whether the same request could succeed in a moment.
func IsTransient(err error) bool {
	_, unreachable := errors.AsType[*url.Error](err)
	return unreachable || apierrors.IsInternalError(err) || apierrors.IsServiceUnavailable(err) ||
		apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) || apierrors.IsTooManyRequests(err)
}

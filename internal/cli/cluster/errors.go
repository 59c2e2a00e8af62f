package cli

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

var denial = regexp.MustCompile(`User ("[^"]*") cannot (\w+) resource "([^"]*)" in API group "[^"]*" (.*)`)

// explain puts the errors that any command may meet into one plain sentence.
func (c *connection) explain(err error) string {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Sprintf("cannot reach the cluster at %s: %v", c.host, failed.Err)
	}
	switch {
	case denied(err) != "":
		return denied(err)
	case apierrors.IsUnauthorized(err):
		return fmt.Sprintf("the cluster at %s does not accept your credentials; log in again", c.host)
	case apierrors.IsNotFound(err) && !isAbsent(err):
		return fmt.Sprintf("Tekton or Weft is not installed in the cluster at %s", c.host)
	default:
		return err.Error()
	}
}

// denied says what RBAC refused, and is empty for any other error.
func denied(err error) string {
	words := denial.FindStringSubmatch(err.Error())
	if !apierrors.IsForbidden(err) || words == nil {
		return ""
	}
	return fmt.Sprintf("user %s may not %s %s %s", words[1], words[2], words[3], words[4])
}

// isAbsent reports whether one object is missing, and not its whole kind.
func isAbsent(err error) bool {
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)
}

// mayPass reports whether the same request could succeed in a moment.
func mayPass(err error) bool {
	_, unreachable := errors.AsType[*url.Error](err)
	return unreachable || apierrors.IsInternalError(err) || apierrors.IsServiceUnavailable(err) ||
		apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) || apierrors.IsTooManyRequests(err)
}

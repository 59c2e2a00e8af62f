package kube_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"weft.dev/weft/internal/kube"
)

func TestRefused(t *testing.T) {
	resource := schema.GroupResource{Group: "tekton.dev", Resource: "taskruns"}
	forbidden := func(why string) error { return apierrors.NewForbidden(resource, "load", errors.New(why)) }
	for name, test := range map[string]struct {
		err  error
		want bool
	}{
		"no error":                {nil, false},
		"invalid":                 {apierrors.NewInvalid(schema.GroupKind{}, "load", nil), true},
		"denied by a webhook":     {apierrors.NewBadRequest("admission webhook denied the request"), true},
		"denied by a policy":      {forbidden("ValidatingAdmissionPolicy denied request"), true},
		"wrapped":                 {fmt.Errorf("claim, which it needs: %w", apierrors.NewBadRequest("no")), true},
		"too large a request":     {apierrors.NewRequestEntityTooLargeError("limit is 3145728"), true},
		"too large for etcd":      {apierrors.NewInternalError(errors.New("etcdserver: request is too large")), true},
		"full quota":              {forbidden("exceeded quota: runs"), false},
		"quota not yet counted":   {forbidden("status unknown for quota: runs"), false},
		"namespace being deleted": {forbidden("unable to create new content in namespace etl because it is being terminated"), false},
		"a late Create":           {forbidden("the request arrived after the time in weft.dev/create-by"), false},
		"conflict":                {apierrors.NewConflict(resource, "load", errors.New("modified")), false},
		"throttled":               {apierrors.NewTooManyRequests("slow down", 1), false},
		"unreachable webhook":     {apierrors.NewInternalError(errors.New("failed calling webhook")), false},
		"expired token":           {apierrors.NewUnauthorized("expired"), false},
		"time-out":                {context.DeadlineExceeded, false},
	} {
		t.Run(name, func(t *testing.T) {
			if got := kube.IsRefused(test.err); got != test.want {
				t.Errorf("kube.IsRefused(%v) is %t", test.err, got)
			}
		})
	}
}

func TestMayBeStored(t *testing.T) {
	for name, test := range map[string]struct {
		err  error
		want bool
	}{
		"a lost connection":    {errors.New("connection reset"), true},
		"the client's timeout": {context.DeadlineExceeded, true},
		"the server's timeout": {apierrors.NewTimeoutError("etcd is slow", 0), true},
		"an etcd error":        {apierrors.NewInternalError(errors.New("etcdserver: leader changed")), true},
		"no connection":        {fmt.Errorf("dial: %w", syscall.ECONNREFUSED), false},
		"a webhook is down":    {apierrors.NewInternalError(errors.New("failed calling webhook")), false},
		"throttled":            {apierrors.NewTooManyRequests("later", 1), false},
		"a full quota":         {apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("exceeded quota")), false},
	} {
		if got := kube.MayBeStored(test.err); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestExceededResources(t *testing.T) {
	for message, want := range map[string][]string{
		"exceeded quota: q, requested: count/pods=1, used: count/pods=3, limited: count/pods=3":                           {"count/pods"},
		"exceeded quota: q, requested: persistentvolumeclaims=1,requests.storage=1Gi, used: persistentvolumeclaims=1,x=2": {"persistentvolumeclaims", "requests.storage"},
		"a webhook requested: count/pods=1": nil,
	} {
		if got := kube.ExceededResources(message); !slices.Equal(got, want) {
			t.Errorf("%s gave %q", message, got)
		}
	}
}

// denied is the API server's answer when RBAC allows nothing.
func denied(group, resource string) error {
	resource, subresource, _ := strings.Cut(resource, "/")
	return apierrors.NewForbidden(schema.GroupResource{Group: group, Resource: resource}, "load", fmt.Errorf(
		`User "system:serviceaccount:weft-system:weft-controller" cannot get resource %q in API group %q in the namespace "etl"`,
		strings.TrimSuffix(resource+"/"+subresource, "/"), group))
}

func TestEveryPermissionOfTheCoreRoleIsWaitedFor(t *testing.T) {
	manifests, err := os.ReadFile("../../config/200-controller-rbac.yaml")
	if err != nil {
		t.Fatal(err)
	}
	checked := 0
	for document := range strings.SplitSeq(string(manifests), "\n---\n") {
		var role rbacv1.ClusterRole
		if err := yaml.Unmarshal([]byte(document), &role); err != nil {
			t.Fatal(err)
		}
		if role.Kind != "ClusterRole" {
			continue
		}
		for _, rule := range role.Rules {
			for _, resource := range rule.Resources {
				checked++
				if err := fmt.Errorf("wrapped: %w", denied(rule.APIGroups[0], resource)); kube.IsRefused(err) || !kube.IsMissingPermission(err) {
					t.Errorf("a run would not wait after: %v", err)
				}
			}
		}
	}
	if checked == 0 {
		t.Error("the role has no rules")
	}
}

func TestOtherDenialsAreRefusals(t *testing.T) {
	taskRuns := schema.GroupResource{Group: "tekton.dev", Resource: "taskruns"}
	for name, err := range map[string]error{
		"a pull secret":           denied("", "secrets"),
		"a ServiceAccount":        denied("", "serviceaccounts"),
		"a ManifestWork":          denied("work.open-cluster-management.io", "manifestworks"),
		"a Placement":             denied("cluster.open-cluster-management.io", "placements"),
		"a PipelineLoop":          denied("custom.tekton.dev", "pipelineloops"),
		"a policy that quotes it": apierrors.NewForbidden(taskRuns, "load", fmt.Errorf("ValidatingAdmissionPolicy 'p' denied request: %w", denied("tekton.dev", "tasks"))),
	} {
		if !kube.IsRefused(err) || kube.IsMissingPermission(err) {
			t.Errorf("%s: a run would wait after: %v", name, err)
		}
	}
}

package e2e

import (
	"encoding/json"
	"fmt"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/test/harness"
)

// member gives a user one of Kubernetes' own roles in the namespace, and returns it as that user sees it.
func member(t *testing.T, ns *harness.Namespace, role, user string, groups ...string) *harness.Namespace {
	t.Helper()
	ns.Apply(fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[2]s}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: %[1]s}]`, user, role))
	seen := ns.As(user, groups...)
	ns.Eventually("the role of "+user+" to take effect", func() (bool, error) { return can(t, seen, "get", "", "pods"), nil })
	return seen
}

func can(t *testing.T, ns *harness.Namespace, verb, group, resource string) bool {
	t.Helper()
	review, err := ns.Kube.AuthorizationV1().SelfSubjectAccessReviews().Create(t.Context(), &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: ns.Name, Verb: verb, Group: group, Resource: resource},
		},
	}, metav1.CreateOptions{})
	ns.Check(err)
	return review.Status.Allowed
}

func TestRolesAreAggregated(t *testing.T) {
	t.Parallel()
	read := []string{"get", "list", "watch"}
	all := []string{"get", "list", "watch", "create", "update", "patch", "delete"}
	for role, want := range map[string]map[string][]string{
		"view": {"graphs": read, "kfppipelines": read, "runconfigurations": read, "approvals": read, "journals": read},
		"edit": {"graphs": all, "kfppipelines": all, "runconfigurations": all, "approvals": {"get", "list", "watch", "create"}, "journals": read},
	} {
		t.Run(role, func(t *testing.T) {
			user := member(t, setUp(t), role, "user")
			got := map[string][]string{}
			for resource := range want {
				for _, verb := range all {
					if can(t, user, verb, weft.GroupName, resource) {
						got[resource] = append(got[resource], verb)
					}
				}
			}
			expectEqual(t, "allowed verbs", got, want)
		})
	}
}

type fieldSchema struct {
	Description string                 `json:"description"`
	Properties  map[string]fieldSchema `json:"properties"`
	Items       *fieldSchema           `json:"items"`
}

func (s fieldSchema) undescribed(path string) []string {
	if s.Items != nil {
		s = *s.Items
	}
	var paths []string
	for name, field := range s.Properties {
		if field.Description == "" {
			paths = append(paths, path+"."+name)
		}
		// These are Tekton's types, whose descriptions are Tekton's to write.
		if !tektonFields[name] {
			paths = append(paths, field.undescribed(path+"."+name)...)
		}
	}
	return paths
}

var tektonFields = map[string]bool{"params": true, "workspaces": true, "when": true, "matrix": true, "taskRef": true, "pipelineRef": true}

// It reads what kubectl explain reads.
func TestFieldsAreDescribed(t *testing.T) {
	t.Parallel()
	version := schema.GroupVersion{Group: weft.GroupName, Version: "v1alpha1"}
	data, err := harness.Cluster(t).Kube.Discovery().RESTClient().Get().AbsPath("/openapi/v3/apis", version.String()).DoRaw(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var published struct {
		Components struct {
			Schemas map[string]fieldSchema `json:"schemas"`
		} `json:"components"`
	}
	if err := json.Unmarshal(data, &published); err != nil {
		t.Fatal(err)
	}
	spec := func(kind string) fieldSchema {
		return published.Components.Schemas["dev.weft.v1alpha1."+kind].Properties["spec"]
	}
	for _, kind := range []string{"Graph", "Approval", "Journal", "KFPPipeline", "RunConfiguration"} {
		if len(spec(kind).Properties) == 0 {
			t.Fatalf("%s has no published schema", kind)
		}
		expectEqual(t, "fields with no description", spec(kind).undescribed(kind+".spec"), nil)
	}
	expectMentions(t, spec("Graph").Properties["tasks"].Items.Properties["forEach"].Description, "$(item)", "$(index)", "[*]")
}

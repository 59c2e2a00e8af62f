package apiserver

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	tektonclient "github.com/tektoncd/pipeline/pkg/client/clientset/versioned"
	filtered "github.com/tektoncd/pipeline/pkg/client/injection/informers/factory/filtered"
	"go.uber.org/zap"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"knative.dev/pkg/configmap/informer"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/logging"

	"weft.dev/weft/internal/config"
	"weft.dev/weft/pkg/apis/weft"
	"weft.dev/weft/pkg/apis/weft/v1alpha1"
	weftclient "weft.dev/weft/pkg/client/clientset/versioned"
	"weft.dev/weft/pkg/reconciler/customrun"
	"weft.dev/weft/pkg/reconciler/exithandler"
	"weft.dev/weft/pkg/reconciler/runconfiguration"
	"weft.dev/weft/pkg/reconciler/semaphore"
	"weft.dev/weft/test/harness"
)

const keptnNamespace = "keptn-system"

// starterRole may create runs, and nothing else.
const starterRole = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: starter}
rules: [{apiGroups: [tekton.dev], resources: [customruns, pipelineruns, taskruns], verbs: [create]}]`

// newSharedCluster starts a server with Weft's roles and policies, and one controller for all namespaces.
// The other tests' server would not do: each of its namespaces has a controller that sees no other.
func newSharedCluster(t *testing.T, more ...injection.ControllerConstructor) *server {
	t.Helper()
	needPrograms(t)
	t.Parallel()
	check := &world{T: t}
	tekton, err := moduleDir("github.com/tektoncd/pipeline")
	check.must(err)
	s := newServer(t, "../../config/[1234]*.yaml", "../../config/501-admission.yaml", "../../config-optional/*.yaml",
		"../../config/compat/[km]*/*.yaml", filepath.Join(tekton, "config", "clusterrole-aggregate-*.yaml"))

	operator := user{check, s.admin, ""}
	operator.create(starterRole + "\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: " + keptnNamespace + "}}")
	operator.namespace = systemNamespace
	check.must(operator.patch(configMaps, config.MapName, `{"data": {"definition-grace": "1s", "kfp-manage-claims": "true"}}`))
	s.runController(check, more...)

	// Each policy takes effect a moment after it is stored.
	probe := s.newTenant(t)
	editor := probe.member("edit")
	for _, forged := range []string{approvalOf("probe", "approver: {name: another}"), imitation("probe", "uid", runName)} {
		probe.eventually("the admission policies", func() bool {
			err := editor.try(forged, metav1.DryRunAll)
			return err != nil && strings.Contains(err.Error(), "ValidatingAdmissionPolicy")
		})
	}
	return s
}

func (s *server) runController(check *world, more ...injection.ControllerConstructor) {
	ctx, cancel := context.WithCancel(logging.WithLogger(context.Background(), zap.NewNop().Sugar()))
	var running sync.WaitGroup
	check.Cleanup(func() { cancel(); running.Wait() })
	ctx = injection.WithConfig(filtered.WithSelectors(ctx, weft.RunLabel), s.controller)
	ctx, informers := injection.Default.SetupInformers(ctx, s.controller)
	watcher := informer.NewInformedWatcher(kubernetes.NewForConfigOrDie(s.controller), systemNamespace)
	impls := []*controller.Impl{
		customrun.NewController(ctx, watcher), semaphore.NewController(ctx, watcher),
		runconfiguration.NewController(ctx, watcher), exithandler.NewController(ctx, watcher),
	}
	for _, construct := range more {
		impls = append(impls, construct(ctx, watcher))
	}
	check.must(watcher.Start(ctx.Done()))
	check.must(controller.StartInformers(ctx.Done(), informers...))
	running.Go(func() {
		if err := controller.StartAll(ctx, impls...); err != nil {
			check.Errorf("running the controller: %v", err)
		}
	})
}

// tenant is a namespace of the shared cluster. As a world it has every right, and does Tekton's part.
type tenant struct {
	*world
	server   *server
	own      *weftclient.Clientset
	operator user
}

func (s *server) newTenant(t *testing.T) *tenant {
	t.Helper()
	w := &world{T: t, server: s, kube: kubernetes.NewForConfigOrDie(s.admin)}
	namespace, err := w.kube.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "team-"}}, metav1.CreateOptions{})
	w.must(err)
	tekton, own := tektonclient.NewForConfigOrDie(s.admin), weftclient.NewForConfigOrDie(s.admin)
	w.namespace = namespace.Name
	w.runs, w.journals = tekton.TektonV1beta1().CustomRuns(w.namespace), own.WeftV1alpha1().Journals(w.namespace)
	w.taskRuns, w.pipelineRuns = tekton.TektonV1().TaskRuns(w.namespace), tekton.TektonV1().PipelineRuns(w.namespace)
	n := &tenant{world: w, server: s, own: own, operator: user{w, s.admin, w.namespace}}
	n.create(workTask)
	return n
}

func (n *tenant) create(documents string) {
	n.Helper()
	n.operator.create(documents)
}

func (n *tenant) neighbour() *tenant {
	n.Helper()
	return n.server.newTenant(n.T)
}

func (n *tenant) impersonate(name string, groups ...string) user {
	impersonating := rest.CopyConfig(n.server.admin)
	impersonating.Impersonate = rest.ImpersonationConfig{UserName: name, Groups: groups}
	return user{n.world, impersonating, n.namespace}
}

// member gives a new user a role in the namespace.
func (n *tenant) member(role string, groups ...string) user {
	n.Helper()
	member := n.impersonate(n.namespace+"-"+role, groups...)
	rules := len(member.rules())
	for _, part := range n.partsOf(role) {
		rules += len(part.Rules)
		_, err := n.kube.RbacV1().RoleBindings(n.namespace).Create(n.Context(), &rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{GenerateName: role + "-"},
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: part.Name},
			Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: member.name()}},
		}, metav1.CreateOptions{})
		n.must(err)
	}
	n.eventually("the role to apply", func() bool { return len(member.rules()) == rules })
	return member
}

// partsOf follows a ClusterRole's aggregation rule, since no controller does that here.
func (n *tenant) partsOf(name string) []rbacv1.ClusterRole {
	n.Helper()
	roles := n.kube.RbacV1().ClusterRoles()
	role, err := roles.Get(n.Context(), name, metav1.GetOptions{})
	n.must(err)
	if role.AggregationRule == nil {
		return []rbacv1.ClusterRole{*role}
	}
	var parts []rbacv1.ClusterRole
	for _, selector := range role.AggregationRule.ClusterRoleSelectors {
		selected, err := roles.List(n.Context(), metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(&selector)})
		n.must(err)
		for _, part := range selected.Items {
			parts = append(parts, n.partsOf(part.Name)...)
		}
	}
	return parts
}

func (n *tenant) wantForbidden(what string, err error) {
	n.Helper()
	if !apierrors.IsForbidden(err) {
		n.Errorf("%s: got %v, want Forbidden", what, err)
	}
}

// user acts in one namespace.
type user struct {
	test      *world
	config    *rest.Config
	namespace string
}

var (
	configMaps   = corev1.SchemeGroupVersion.WithResource("configmaps")
	customRuns   = schema.GroupVersionResource{Group: "tekton.dev", Version: "v1beta1", Resource: "customruns"}
	taskRuns     = schema.GroupVersionResource{Group: "tekton.dev", Version: "v1", Resource: "taskruns"}
	weftResource = v1alpha1.SchemeGroupVersion.WithResource
)

func (u user) name() string { return u.config.Impersonate.UserName }

func (u user) in(namespace string) user { return user{u.test, u.config, namespace} }

func (u user) client(resource schema.GroupVersionResource) dynamic.ResourceInterface {
	return dynamic.NewForConfigOrDie(u.config).Resource(resource).Namespace(u.namespace)
}

func (u user) try(documents string, dryRun ...string) error {
	u.test.Helper()
	objects, err := harness.Parse(documents)
	u.test.must(err)
	for _, object := range objects {
		if _, err := u.client(resourceOf(object)).Create(u.test.Context(), object, metav1.CreateOptions{DryRun: dryRun}); err != nil {
			return err
		}
	}
	return nil
}

func (u user) create(documents string) {
	u.test.Helper()
	u.test.must(u.try(documents))
}

func (u user) patch(resource schema.GroupVersionResource, name, patch string, subresource ...string) error {
	_, err := u.client(resource).Patch(u.test.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	return err
}

func (u user) delete(resource schema.GroupVersionResource, name string) error {
	return u.client(resource).Delete(u.test.Context(), name, metav1.DeleteOptions{})
}

// rules are all that the API server lets the user do in the namespace.
func (u user) rules() []authorizationv1.ResourceRule {
	u.test.Helper()
	review, err := kubernetes.NewForConfigOrDie(u.config).AuthorizationV1().SelfSubjectRulesReviews().Create(u.test.Context(),
		&authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: u.namespace}}, metav1.CreateOptions{})
	u.test.must(err)
	return review.Status.ResourceRules
}

// rights lists the rules as "verb resource", for the API groups that match.
func (u user) rights(inGroup func(string) bool) []string {
	u.test.Helper()
	var rights []string
	for _, rule := range u.rules() {
		if slices.ContainsFunc(rule.APIGroups, inGroup) {
			rights = append(rights, product(rule.Verbs, rule.Resources)...)
		}
	}
	slices.Sort(rights)
	return slices.Compact(rights)
}

func product(verbs, resources []string) (rights []string) {
	for _, verb := range verbs {
		for _, resource := range resources {
			rights = append(rights, verb+" "+resource)
		}
	}
	return rights
}

// runOf is a CustomRun. Its spec and its further metadata are the insides of YAML flow mappings.
func runOf(name, spec string, metadata ...string) string {
	return fmt.Sprintf("{apiVersion: tekton.dev/v1beta1, kind: CustomRun, metadata: {%s}, spec: {%s}}",
		strings.Join(append(metadata, "name: "+name), ", "), spec)
}

func embeddedGraph(spec string) string {
	return "customSpec: {apiVersion: weft.dev/v1alpha1, kind: Graph, spec: {" + spec + "}}"
}

func approvalOf(request, approver string) string {
	return fmt.Sprintf("{apiVersion: weft.dev/v1alpha1, kind: Approval, metadata: {generateName: answer-}, spec: {run: %s, request: %s, decision: approve, %s}}",
		runName, request, approver)
}

// imitation is a TaskRun that names the run as its controller. label is its weft.dev/run, if it has one.
func imitation(name string, run types.UID, label string) string {
	if label != "" {
		label = weft.RunLabel + ": " + label
	}
	return fmt.Sprintf(`
apiVersion: tekton.dev/v1
kind: TaskRun
metadata:
  name: %s
  labels: {%s}
  ownerReferences: [{apiVersion: tekton.dev/v1beta1, kind: CustomRun, name: %s, uid: %q, controller: true}]
spec: {taskRef: {name: work}}`, name, label, runName, run)
}

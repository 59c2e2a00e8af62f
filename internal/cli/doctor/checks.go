package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"weft.dev/weft/internal/cli/cluster"
	"weft.dev/weft/internal/cli/command"
	"weft.dev/weft/internal/config"
	"weft.dev/weft/internal/kind/all"
)

var checks = []struct {
	subject string
	check   check
}{
	{"Kubernetes", checkKubernetes}, {"Tekton", checkTekton}, {"Tekton's flags", checkFlags}, {"Tekton's rate limits", checkRateLimits},
	{"Weft's pods", checkPods}, {"Weft's settings", checkSettings}, {"Weft's rights", checkRights}, {"Weft's policies", checkPolicies},
	{"Storage", checkStorage}, {"Add-ons", checkAddOns},
}

func atLeast(found, least string) (verdict, string) {
	switch parsed, err := version.ParseGeneric(found); {
	case err != nil:
		return unknown, fmt.Sprintf("%q is no release", found)
	case parsed.LessThan(version.MustParseGeneric(least)):
		return problem, fmt.Sprintf("%s is too old; upgrade to %s or later", found, least)
	default:
		return fine, found
	}
}

func checkKubernetes(ctx context.Context, c *cluster.Client) (verdict, string, error) {
	found, err := kubernetesVersion(ctx, c)
	outcome, text := atLeast(found, "v1.30")
	return outcome, text, err
}

func checkTekton(ctx context.Context, c *cluster.Client) (verdict, string, error) {
	_, found, err := findTekton(ctx, c)
	outcome, text := atLeast(found, "v1.0")
	if latest, _ := atLeast(found, "v1.16"); outcome == fine && latest != fine {
		return advice, found + " works, but some features need a newer one (docs/operate/install.md)", err
	}
	return outcome, text, err
}

func checkFlags(ctx context.Context, c *cluster.Client) (verdict, string, error) {
	namespace, _, err := findTekton(ctx, c)
	if err != nil {
		return unknown, "", err
	}
	flags, err := c.Core.ConfigMaps(namespace).Get(ctx, "feature-flags", metav1.GetOptions{})
	switch {
	case err != nil:
		return unknown, "", err
	case flags.Data["disable-inline-spec"] != "":
		return advice, "disable-inline-spec refuses the Tasks that Weft embeds; set embed-tasks to false in Weft's config-defaults, and use only taskRef", nil
	case flags.Data["running-in-environment-with-injected-sidecars"] != "false":
		return advice, `if no service mesh injects sidecars, set running-in-environment-with-injected-sidecars to "false" in feature-flags, and each pod starts sooner`, nil
	default:
		return fine, "nothing to change", nil
	}
}

func checkRateLimits(ctx context.Context, c *cluster.Client) (verdict, string, error) {
	namespace, _, err := findTekton(ctx, c)
	if err != nil {
		return unknown, "", err
	}
	controller, err := deployment(ctx, c, namespace, "tekton-pipelines-controller")
	if cluster.IsAbsent(err) {
		return unknown, "its controller is no Deployment of the usual name", nil
	}
	raised := slices.ContainsFunc(controller.Spec.Template.Spec.Containers, func(container corev1.Container) bool {
		return strings.Contains(strings.Join(container.Args, " "), "kube-api-qps") ||
			slices.ContainsFunc(container.Env, func(variable corev1.EnvVar) bool { return variable.Name == "KUBE_API_QPS" })
	})
	if !raised {
		return advice, "they are the defaults, which slow a run of hundreds of tasks; on its controller set KUBE_API_QPS=250, KUBE_API_BURST=500 and THREADS_PER_CONTROLLER=32", err
	}
	return fine, "they are set", err
}

func checkPods(ctx context.Context, c *cluster.Client) (verdict, string, error) {
	pods, err := c.Core.Pods(command.SystemNamespace).List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=weft"})
	if err != nil {
		return unknown, "", err
	}
	for _, component := range []string{"controller", "webhook"} {
		if !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
			return pod.Labels["app.kubernetes.io/component"] == component && slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
				return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
			})
		}) {
			return problem, fmt.Sprintf("no %s is ready; see kubectl -n %s describe deployment,pods", component, command.SystemNamespace), nil
		}
	}
	return fine, "the controller and the webhook are ready", nil
}

func checkSettings(ctx context.Context, c *cluster.Client) (verdict, string, error) {
	settings, err := c.Core.ConfigMaps(command.SystemNamespace).Get(ctx, config.MapName, metav1.GetOptions{})
	if err != nil {
		return unknown, "", err
	}
	if _, invalid := config.Parse(settings.Data, all.Kinds.Settings...); invalid != nil {
		return problem, fmt.Sprintf("the controller ignores %s: %v", config.MapName, invalid), nil
	}
	return fine, config.MapName + " is valid", nil
}

// checkRights asks for some of each kind that an upgrade has added, or that a cluster's owner may have taken away.
func checkRights(ctx context.Context, c *cluster.Client) (verdict, string, error) {
	var missing []string
	for _, right := range []authorizationv1.ResourceAttributes{
		{Verb: "create", Group: "tekton.dev", Resource: "taskruns"}, {Verb: "update", Group: "tekton.dev", Resource: "customruns", Subresource: "status"},
		{Verb: "update", Group: "weft.dev", Resource: "journals"}, {Verb: "update", Group: "weft.dev", Resource: "claimhistories"},
		{Verb: "watch", Resource: "pods"}, {Verb: "create", Resource: "pods", Subresource: "exec"}, {Verb: "get", Resource: "pods", Subresource: "log"},
		{Verb: "get", Resource: "configmaps"}, {Verb: "create", Resource: "persistentvolumeclaims"},
	} {
		right.Namespace = c.Namespace
		review := authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: "system:serviceaccount:" + command.SystemNamespace + ":weft-controller", ResourceAttributes: &right,
		}}
		body, _ := json.Marshal(review) // API types always encode
		result := c.Core.RESTClient().Post().AbsPath("/apis/authorization.k8s.io/v1/subjectaccessreviews").SetHeader("Content-Type", "application/json").Body(body).Do(ctx)
		if err := result.Error(); err != nil {
			return unknown, "", err
		}
		answer, _ := result.Raw()
		if err := json.Unmarshal(answer, &review); err != nil {
			return unknown, "", err
		}
		if !review.Status.Allowed {
			missing = append(missing, right.Verb+" "+strings.TrimSuffix(right.Resource+"/"+right.Subresource, "/"))
		}
	}
	if len(missing) > 0 {
		return problem, fmt.Sprintf("in namespace %s the controller may not %s; apply all of config/ again", c.Namespace, strings.Join(missing, ", ")), nil
	}
	return fine, "the controller can work in namespace " + c.Namespace, nil
}

func checkPolicies(ctx context.Context, c *cluster.Client) (verdict, string, error) {
	for _, resource := range []string{"validatingadmissionpolicies", "validatingadmissionpolicybindings"} {
		found, err := get[metadataList](ctx, c, "/apis/admissionregistration.k8s.io/v1/"+resource)
		if err != nil {
			return unknown, "", err
		}
		for _, name := range []string{"approver", "children", "source", "pods", "exec", "claims", "create-by"} {
			if !found.has(name + ".weft.dev") {
				return problem, fmt.Sprintf("%s lacks %s.weft.dev, which guards runs or confines the controller; apply all of config/ again", resource, name), nil
			}
		}
	}
	return fine, "all admission policies are bound", nil
}

func checkStorage(ctx context.Context, c *cluster.Client) (verdict, string, error) {
	classes, err := get[metadataList](ctx, c, "/apis/storage.k8s.io/v1/storageclasses")
	for _, class := range classes.Items {
		if class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" {
			return fine, "the default StorageClass is " + class.Name, nil
		}
	}
	return advice, "no StorageClass is the default, so a run that passes files waits for its claim; mark one, or name a store in the ConfigMap weft-artifacts", err
}

func checkAddOns(ctx context.Context, c *cluster.Client) (verdict, string, error) {
	deployments, err := get[appsv1.DeploymentList](ctx, c, "/apis/apps/v1/deployments")
	var notes []string
	for _, addOn := range [][2]string{
		{"tekton-chains-controller", "Chains attests no PipelineRun that has a custom task"},
		{"tekton-kueue-controller-manager", "tekton-kueue queues child PipelineRuns too"},
		{"tekton-pruner-controller", "the pruner's history limits for a namespace count child PipelineRuns too"},
		{"tekton-dashboard", "the Dashboard shows no Graph's tasks, so use tkn weft ui"},
	} {
		if slices.ContainsFunc(deployments.Items, func(found appsv1.Deployment) bool { return found.Name == addOn[0] }) {
			notes = append(notes, addOn[1])
		}
	}
	if len(notes) > 0 {
		return advice, strings.Join(notes, "; ") + " (docs/operate/ecosystem.md)", nil
	}
	return fine, "none that needs care", err
}

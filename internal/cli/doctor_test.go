package cli

import (
	"maps"
	"net/http"
	"regexp"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

const (
	tektonInfo       = "/api/v1/namespaces/tekton-pipelines/configmaps/pipelines-info"
	tektonFlags      = "/api/v1/namespaces/tekton-pipelines/configmaps/feature-flags"
	tektonController = "/apis/apps/v1/namespaces/tekton-pipelines/deployments/tekton-pipelines-controller"
	weftPods         = "/api/v1/namespaces/weft-system/pods"
	weftSettings     = "/api/v1/namespaces/weft-system/configmaps/config-defaults"
	accessReviews    = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
	policies         = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies"
	policyBindings   = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings"
	storageClasses   = "/apis/storage.k8s.io/v1/storageclasses"
	deployments      = "/apis/apps/v1/deployments"
)

func readyPod(component string) string {
	return "{metadata: {labels: {app.kubernetes.io/component: " + component + "}}, status: {conditions: [{type: Ready, status: 'True'}]}}"
}

func itemsNamed(names ...string) string {
	return "items: [{metadata: {name: " + strings.Join(names, "}}, {metadata: {name: ") + "}}]"
}

func TestDoctorSaysWhatToChange(t *testing.T) {
	bound := itemsNamed("approver.weft.dev", "children.weft.dev", "source.weft.dev", "pods.weft.dev", "exec.weft.dev", "claims.weft.dev", "create-by.weft.dev")
	healthy := map[string]string{
		"/version":       "gitVersion: v1.30.0-gke.1",
		tektonInfo:       "data: {version: v1.16.0}",
		tektonFlags:      "data: {running-in-environment-with-injected-sidecars: 'false'}",
		tektonController: "spec: {template: {spec: {containers: [{args: [-kube-api-qps, '50']}]}}}",
		weftPods:         "items: [" + readyPod("controller") + ", " + readyPod("webhook") + "]",
		weftSettings:     "data: {}",
		accessReviews:    "status: {allowed: true}",
		policies:         bound,
		policyBindings:   bound,
		storageClasses:   "items: [{metadata: {name: fast, annotations: {storageclass.kubernetes.io/is-default-class: 'true'}}}]",
		deployments:      "items: []",
	}
	// An empty answer is NotFound. want matches each row that is not ok.
	for name, c := range map[string]struct{ path, answer, want string }{
		"nothing":          {},
		"an old cluster":   {"/version", "gitVersion: v1.29.9", "problem +Kubernetes +v1.29.9 is too old; upgrade to v1.30"},
		"an old Tekton":    {tektonInfo, "data: {version: v0.68.1}", "problem +Tekton +v0.68.1 is too old"},
		"an older Tekton":  {tektonInfo, "data: {version: v1.0.0}", "advice +Tekton +v1.0.0 works, but"},
		"no Tekton":        {tektonInfo, "", "problem +Tekton.*install.md"},
		"no inline specs":  {tektonFlags, "data: {disable-inline-spec: taskrun}", "advice +Tekton's flags .*embed-tasks"},
		"default flags":    {tektonFlags, "data: {}", "advice +Tekton's flags .*injected-sidecars"},
		"default limits":   {tektonController, "spec: {}", "advice +Tekton's rate limits .*KUBE_API_QPS=250"},
		"no webhook":       {weftPods, "items: [" + readyPod("controller") + "]", "problem +Weft's pods +no webhook is ready"},
		"a wrong setting":  {weftSettings, "data: {max-nodes: '0'}", "problem +Weft's settings .*max-nodes is 0"},
		"a missing right":  {accessReviews, "status: {allowed: false}", "problem +Weft's rights .*create taskruns"},
		"an unbound rule":  {policyBindings, itemsNamed("approver.weft.dev"), "problem +Weft's policies .*bindings lacks children.weft.dev"},
		"no default class": {storageClasses, itemsNamed("fast"), "advice +Storage +no StorageClass is the default"},
		"Chains":           {deployments, itemsNamed("tekton-chains-controller"), "advice +Add-ons +Chains attests no PipelineRun"},
	} {
		t.Run(name, func(t *testing.T) {
			answers := maps.Clone(healthy)
			answers[c.path] = c.answer
			out, errOut, code := newTerminal(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
				body, err := yaml.YAMLToJSON([]byte(answers[request.URL.Path]))
				if err != nil || answers[request.URL.Path] == "" {
					refuse(w, apierrors.NewNotFound(schema.GroupResource{}, request.URL.Path))
					return
				}
				w.Header().Set("Content-Type", "application/json")
				_, _ = w.Write(body)
			})).run("doctor")
			findings := regexp.MustCompile(`(?m)^ok .*\n`).ReplaceAllString(out, "")
			want := `\A(` + c.want + `.*\n)+\z`
			if c.want == "" {
				want = `\A\z`
			}
			if !regexp.MustCompile(want).MatchString(findings) || (code != 0) != strings.HasPrefix(c.want, "problem") {
				t.Errorf("want %q, got exit code %d and:\n%s%s", c.want, code, out, errOut)
			}
		})
	}
}

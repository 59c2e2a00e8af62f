package compat

import (
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	keptnv1 "weft.dev/weft/pkg/apis/keptn/v1"
)

func TestKeptnRefusesByField(t *testing.T) {
	t.Parallel()
	w := newKeptnWorld(t)
	const code = "{inline: {code: x}}"
	for spec, want := range map[string]string{
		"null":                           "spec: Required value",
		"{retries: 1}":                   "spec: Required value: nothing to run",
		"{deno: {}}":                     "spec.deno: Required value: has no code",
		"{python: {inline: {code: ''}}}": "spec.python: Required value: has no code",
		"{deno: " + code + ", function: " + code + "}":           "spec.function: Forbidden",
		"{deno: " + code + ", python: " + code + "}":             "spec.python: Forbidden",
		"{python: " + code + ", container: {name: c, image: i}}": "spec.container: Forbidden",
		"{container: {name: c}}":                                 "spec.container.image: Required value",
		"{deno: " + code + ", timeout: 30}":                      "spec.timeout: Invalid value",
		"{deno: " + code + ", timeout: 5 mins}":                  "spec.timeout: Invalid value",
		"{deno: " + code + ", retries: -1}":                      "spec.retries: Invalid value",
	} {
		if _, err := w.TryApply("---\n" + keptnDefinition("v1", "bad", spec)); !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v; want %q", spec, err, want)
		}
	}
}

func TestKeptnStoresFunctionFromEveryVersion(t *testing.T) {
	t.Parallel()
	w := newKeptnWorld(t)
	for _, version := range []string{"v1alpha1", "v1alpha2", "v1alpha3", "v1beta1", "v1"} {
		w.Apply("---\n" + keptnDefinition(version, version, "{function: {inline: {code: kept}}, timeout: 0}"))
		w.awaitStatus(version, "keptnfn-"+version)
		stored, err := w.Dynamic.Resource(keptnv1.Resource).Namespace(w.Name).Get(t.Context(), version, metav1.GetOptions{})
		w.Check(err)
		if code, _, _ := unstructured.NestedString(stored.Object, "spec", "function", "inline", "code"); code != "kept" {
			t.Errorf("a %s definition reads as %v in v1", version, stored.Object["spec"])
		}
	}
}

func TestKeptnConfigMapFollowsItsDefinition(t *testing.T) {
	t.Parallel()
	w := newKeptnWorld(t)
	// The longest name has its ConfigMap's cut, here at a dot.
	name := strings.Repeat("a", 244) + ".beyond"
	own, configMaps := "keptnfn-"+name[:244], w.Kube.CoreV1().ConfigMaps(w.Name)
	w.define(name, "{deno: {inline: {code: first}}}")
	w.awaitCode(own, "first")
	w.awaitStatus(name, own)
	w.define(name, "{python: {inline: {code: second}}}")
	w.awaitCode(own, "second")

	for _, drift := range []string{
		`{"data": {"code": "edited"}}`,
		`{"data": {"code": "edited"}, "metadata": {"labels": null}}`,
		`{"data": {"code": "edited"}, "immutable": true}`,
	} {
		_, err := configMaps.Patch(t.Context(), own, types.MergePatchType, []byte(drift), metav1.PatchOptions{})
		w.Check(err)
		w.awaitCode(own, "second")
	}
	w.Check(configMaps.Delete(t.Context(), own, metav1.DeleteOptions{}))
	w.awaitCode(own, "second")

	w.define(name, `{python: {httpRef: {url: "http://code.test/never-run.py"}}}`)
	w.awaitCode(own, "")
	w.awaitStatus(name, "")

	w.define(name, "{deno: {inline: {code: third}}}")
	w.awaitCode(own, "third")
	w.Check(w.Dynamic.Resource(keptnv1.Resource).Namespace(w.Name).Delete(t.Context(), name, metav1.DeleteOptions{}))
	w.awaitCode(own, "")
}

func TestKeptnReportsWhatKeepsItsConfigMapAway(t *testing.T) {
	t.Parallel()
	w := newKeptnWorld(t)
	w.Apply("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: keptnfn-taken}, data: {code: mine}}")
	w.define("taken", "{deno: {inline: {code: theirs}}}")
	w.define("late", "{deno: {configMapRef: {name: late}}}")
	w.define("large", "{deno: {inline: {code: "+strings.Repeat("x", 1<<20+1)+"}}}")
	for name, warning := range map[string]string{"taken": "does not own it", "late": "not found", "large": "Too long"} {
		w.awaitWarning(name, warning)
		w.awaitStatus(name, "")
	}
	if owners := w.awaitCode("keptnfn-taken", "mine").OwnerReferences; len(owners) > 0 {
		t.Errorf("a user's ConfigMap was adopted by %v", owners)
	}

	w.Check(w.Kube.CoreV1().ConfigMaps(w.Name).Delete(t.Context(), "keptnfn-taken", metav1.DeleteOptions{}))
	w.Apply("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: late}, data: {code: x}}")
	w.awaitStatus("taken", "keptnfn-taken")
	w.awaitStatus("late", "late")
}

package apiserver

import (
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workclients "open-cluster-management.io/api/client/work/clientset/versioned/typed/work/v1"
)

// This test is not parallel, and its file sorts before the other remote ones, so it runs before they make the server a hub.
func TestRemoteControllerStartsWithoutOCM(t *testing.T) {
	if adminConfig == nil {
		t.Skip("WEFT_BIN is not set; run make test-apiserver")
	}
	if _, err := workclients.NewForConfigOrDie(adminConfig).ManifestWorks("").List(t.Context(), metav1.ListOptions{}); !apierrors.IsNotFound(err) {
		t.Skip("an earlier round of the tests has installed OCM's CRDs")
	}
	check := func(f *fleet, refusal string) {
		f.settle()
		f.submit(strings.ReplaceAll(oneAway, "CLUSTER", "east"))
		f.awaitEnd("ChildRefused", refusal)
		f.deleteRun()
	}
	newHub := func(t *testing.T) *fleet {
		t.Helper()
		f := &fleet{world: newNamespace(t)}
		f.settings["remote-targets"] = fmt.Sprintf("[{namespace: %s, clusters: [east]}]", f.namespace)
		return f
	}
	t.Run("and without config/compat/ocm", func(t *testing.T) {
		f := newHub(t)
		f.world.start()
		check(f, "apply config/compat/ocm")
	})
	t.Run("but with config/compat/ocm", func(t *testing.T) {
		f := newHub(t)
		f.must(grantOCM())
		f.start()
		check(f, "is a managed cluster of this hub")
	})
}

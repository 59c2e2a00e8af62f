package apiserver

import (
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workclients "open-cluster-management.io/api/client/work/clientset/versioned/typed/work/v1"
)

// The test has a server of its own, since other tests install OCM's CRDs on the shared one.
func TestRemoteControllerStartsWithoutOCM(t *testing.T) {
	needPrograms(t)
	t.Parallel()
	s := newServer(t, coreManifests)
	check := func(f *fleet, refusal string) {
		f.settle()
		f.submit(strings.ReplaceAll(oneAway, "CLUSTER", "east"))
		f.awaitEnd("ChildRefused", refusal)
		f.deleteRun()
	}
	newHub := func(t *testing.T) *fleet {
		t.Helper()
		f := &fleet{world: s.newNamespace(t)}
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
		f.must(s.install(ocmRBAC))
		f.eventually("the role to take effect, with still no CRD", func() bool {
			_, err := workclients.NewForConfigOrDie(s.controller).ManifestWorks("").List(t.Context(), metav1.ListOptions{})
			return apierrors.IsNotFound(err)
		})
		f.start()
		check(f, "is a managed cluster of this hub")
	})
}

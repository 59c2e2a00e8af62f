package apiserver

import (
	"testing"

	"k8s.io/utils/ptr"
)

func TestOnOpenShiftATaskGetsNoFSGroupByDefault(t *testing.T) {
	needPrograms(t)
	t.Parallel()
	openShift := newServer(t, coreManifests, "testdata/openshift-crd.yaml")
	for name, c := range map[string]struct {
		server  *server
		setting string
		want    int64
	}{
		"Kubernetes":                          {server: hubServer, want: 65532},
		"OpenShift":                           {server: openShift},
		"OpenShift, with a group that is set": {server: openShift, setting: "65532", want: 65532},
	} {
		t.Run(name, func(t *testing.T) {
			w := c.server.newNamespace(t)
			w.settings["kfp-launcher-image"], w.settings["kfp-transfer-image"] = "launcher", "transfer"
			if c.setting != "" {
				w.settings["kfp-fs-group"] = c.setting
			}
			w.submitStorage(runName, "", "1Gi")
			w.start()
			var got int64
			if template := w.awaitChild("fetch").Spec.PodTemplate; template != nil && template.SecurityContext != nil {
				got = ptr.Deref(template.SecurityContext.FSGroup, 0)
			}
			if got != c.want {
				t.Errorf("the fsGroup is %d, want %d", got, c.want)
			}
		})
	}
}

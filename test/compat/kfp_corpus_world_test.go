package compat

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"weft.dev/weft/test/harness"
)

// letKFPManageClaims turns createpvc and deletepvc on until the test ends.
func letKFPManageClaims(t *testing.T) {
	t.Helper()
	const name, key = "config-defaults", "kfp-manage-claims"
	configMaps := harness.Cluster(t).Kube.CoreV1().ConfigMaps("weft-system")
	set := func(value *string) {
		patch, err := json.Marshal(map[string]map[string]*string{"data": {key: value}})
		if err == nil {
			_, err = configMaps.Patch(context.WithoutCancel(t.Context()), name, types.MergePatchType, patch, metav1.PatchOptions{})
		}
		if err != nil {
			t.Errorf("setting %s: %v", key, err)
		}
	}
	settings, err := configMaps.Get(t.Context(), name, metav1.GetOptions{})
	if err != nil {
		t.Fatal(err)
	}
	var before *string
	if value, present := settings.Data[key]; present {
		before = &value
	}
	set(new("true"))
	t.Cleanup(func() { set(before) })
}

// provideSecrets makes the three that upstream's tests make.
func (f *kfpFile) provideSecrets() {
	for i, data := range []string{"username: user1", "password: psw1", "password: psw2"} {
		f.ns.Apply(fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {name: test-secret-%d}\nstringData: {%s}", i+1, data))
	}
}

func (f *kfpFile) provideClaim() {
	f.ns.Apply(`
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`)
}

// provideDatasets gives the run a claim for its artifacts that holds the files a and b.
func (f *kfpFile) provideDatasets() {
	f.provideClaim()
	f.flags = []string{"-w", "name=artifacts,claimName=data"}
	f.ns.Apply(`
apiVersion: tekton.dev/v1
kind: TaskRun
metadata: {name: datasets}
spec:
  workspaces: [{name: data, persistentVolumeClaim: {claimName: data}}]
  taskSpec:
    workspaces: [{name: data}]
    steps:
    - image: busybox
      command: [sh, -c, 'cd $(workspaces.data.path) && printf apples, >a && printf beans >b']`)
	f.ns.Eventually("the datasets", func() (bool, error) {
		run, err := f.ns.Tekton.TektonV1().TaskRuns(f.ns.Name).Get(f.t.Context(), "datasets", metav1.GetOptions{})
		if err == nil && run.IsFailure() {
			err = fmt.Errorf("writing them failed: %s", harness.StateOf(&run.Status))
		}
		return err == nil && run.IsSuccessful(), err
	})
}

// letControllerDeleteClaims confines the optional right that deletepvc needs to the file's namespace.
func (f *kfpFile) letControllerDeleteClaims() {
	f.ns.Apply(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: weft-delete-claims}
rules: [{apiGroups: [""], resources: [persistentvolumeclaims], verbs: [deletepvc]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: weft-delete-claims}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: weft-delete-claims}
subjects: [{kind: ServiceAccount, name: weft-controller, namespace: weft-system}]`)
}

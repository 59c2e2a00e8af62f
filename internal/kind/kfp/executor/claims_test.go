package executor_test

import (
	"fmt"
	"regexp"
	"testing"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/executor"
)

func claimTask(marker, parameters string) task {
	return task{
		component:  `inputDefinitions: {parameters: {pvc_name: {}, pvc_name_suffix: {}, access_modes: {}, size: {}, storage_class_name: {}, annotations: {}, data_source: {}}}`,
		executor:   `container: {image: argostub/` + marker + `}`,
		parameters: parameters,
		caching:    `enableCache: true`,
		adjust: func(job *executor.Job) {
			executor.Config.Change(&job.Source.Settings, func(own *executor.Settings) { own.ManageClaims = true })
		},
	}
}

func changeOf(t *testing.T, k task) *children.ClaimChange {
	t.Helper()
	c := k.compile(t)
	if c.Describe != nil || c.child.Build == nil {
		t.Fatalf("want a child that is never reused; got %+v", c)
	}
	change, err := c.child.Build(plan.Attempt{Name: "run-claim"})
	if err != nil {
		t.Fatal(err)
	}
	return change.(*children.ClaimChange)
}

func TestCreatePVC(t *testing.T) {
	k := claimTask("createpvc", `{pvc_name: data, access_modes: [ReadWriteMany], size: 5Mi, storage_class_name: "", annotations: {a: b}, data_source: {kind: VolumeSnapshot, name: s}}`)
	expect(t, changeOf(t, k).Create, `
metadata: {name: data, namespace: team, annotations: {a: b}}
spec: {accessModes: [ReadWriteMany], storageClassName: "", dataSource: {kind: VolumeSnapshot, name: s}, resources: {requests: {storage: 5Mi}}}`)
}

func TestASuffixFollowsAUUIDOfTheRun(t *testing.T) {
	k := claimTask("createpvc", `{pvc_name_suffix: -data, access_modes: [ReadWriteOnce], size: 5Mi}`)
	first, again := changeOf(t, k).Create.Name, changeOf(t, k).Create.Name
	k.uid = "uid-2"
	if other := changeOf(t, k).Create.Name; first != again || first == other || !regexp.MustCompile(`^[0-9a-f-]{36}-data$`).MatchString(first) {
		t.Errorf("one run gave %s and %s, and another %s", first, again, other)
	}
}

func TestDeletePVC(t *testing.T) {
	change := changeOf(t, claimTask("deletepvc", `{pvc_name: data}`))
	expect(t, []string{change.Namespace, change.Delete, change.Run}, `[team, data, uid-1]`)
}

func TestBadClaimInputs(t *testing.T) {
	for want, k := range map[string]task{
		"both set":                claimTask("createpvc", `{pvc_name: a, pvc_name_suffix: b}`),
		"access_modes is empty":   claimTask("createpvc", `{size: 1Gi}`),
		`size: "big" is not`:      claimTask("createpvc", `{size: big, access_modes: [ReadWriteOnce]}`),
		"is not an object's name": claimTask("deletepvc", `{pvc_name: ""}`),
	} {
		t.Run(want, func(t *testing.T) {
			_, err := k.compile(t).child.Build(plan.Attempt{})
			expectText(t, fmt.Sprint(err), want)
		})
	}
}

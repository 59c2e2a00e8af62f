package executor_test

import (
	"maps"
	"strings"
	"testing"

	tektonv1 "github.com/tektoncd/pipeline/pkg/apis/pipeline/v1"
	corev1 "k8s.io/api/core/v1"

	"weft.dev/weft/internal/core/plan"
	"weft.dev/weft/internal/kind/kfp/executor"
)

const withWorkspace = `workspace: {size: 2Gi, kubernetes: {pvcSpecPatch: {storageClassName: fast}}}`

// layout returns each step with its mounts, and the claim, Secret or image of each that has one.
func layout(run *tektonv1.TaskRun) (steps []string) {
	sources := map[string]string{}
	for _, volume := range run.Spec.TaskSpec.Volumes {
		switch {
		case volume.PersistentVolumeClaim != nil:
			sources[volume.Name] = "=" + strings.TrimSuffix(strings.TrimRight(volume.PersistentVolumeClaim.ClaimName, "0123456789abcdef"), "-")
			if volume.PersistentVolumeClaim.ClaimName == "shared" {
				sources[volume.Name] = "=shared"
			}
		case volume.Secret != nil:
			sources[volume.Name] = "=" + volume.Secret.SecretName
		case volume.Image != nil:
			sources[volume.Name] = "=" + volume.Image.Reference
		}
	}
	for _, step := range run.Spec.TaskSpec.Steps[1:] {
		line := step.Name
		for _, mount := range step.VolumeMounts[1:] {
			line += " " + strings.TrimSuffix(mount.MountPath+sources[mount.Name]+"/"+mount.SubPath, "/")
		}
		steps = append(steps, line)
	}
	return steps
}

func TestWhatAPodMounts(t *testing.T) {
	const stores, secret = " /gcs /minio /s3", " /weft-storage=weft-object-storage"
	for name, c := range map[string]struct {
		task
		want  string
		needs int
	}{
		"numbers need no claim": {task{component: returnsNumber, config: withWorkspace}, `[main /kfp-artifacts]`, 0},
		"text may spill":        {task{component: returnsText}, `[main /kfp-artifacts=run-artifacts]`, 1},
		"a bound workspace":     {task{component: makesModel, run: boundArtifacts}, `[main /kfp-artifacts=shared/kfp]`, 0},
		"an input":              {task{artifacts: `{in: [{uri: /kfp-artifacts/run/a}]}`}, `[main /weft-volume=run-artifacts /kfp-artifacts]`, 1},
		"a spilled input":       {task{parameters: `{in: [{weft.dev/spilled: /kfp-artifacts/a}]}`}, `[main /kfp-artifacts=run-artifacts]`, 1},
		"the workspace":         {task{config: withWorkspace, parameters: `{dir: /kfp-workspace/a}`}, `[main /kfp-artifacts /kfp-workspace=run-workspace]`, 1},
		"an image":              {task{artifacts: `{in: [{uri: "oci://models/a:1"}]}`}, `["main /kfp-artifacts /oci/models_a:1=models/a:1"]`, 0},
		"a remote root":         {task{component: makesModel, root: "s3://bucket"}, `[download` + stores + secret + `, main` + stores + `, upload` + stores + secret + `]`, 0},
		"an input and a path": {
			task{artifacts: `{in: [{uri: /kfp-artifacts/run/a}]}`, parameters: `{dir: /kfp-artifacts/b}`}, `[main /kfp-artifacts=run-artifacts]`, 1,
		},
		"a spilled list, which may name objects": {
			task{artifacts: `{in: [{weft.dev/spilled: /kfp-artifacts/a}]}`, run: boundArtifacts},
			`[download` + stores + ` /kfp-artifacts=shared/kfp` + secret + `, main` + stores + ` /weft-volume=shared/kfp /kfp-artifacts]`, 0,
		},
		"a remote input": {
			task{artifacts: `{in: [{uri: "gs://bucket/a"}]}`}, `[download` + stores + ` /kfp-artifacts` + secret + `, main` + stores + ` /kfp-artifacts]`, 0,
		},
		"an importer that downloads": {
			task{executor: `importer: {artifactUri: {constant: "s3://bucket/a"}, downloadToWorkspace: true}`, config: withWorkspace, root: "s3://bucket"},
			`[download` + stores + ` /kfp-workspace=run-workspace` + secret + `, main` + stores + ` /kfp-workspace=run-workspace]`, 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			compiled := c.compile(t)
			expect(t, layout(compiled.taskRun(t)), c.want)
			if got := len(compiled.child.Needs); got != c.needs {
				t.Errorf("it needs %d claims; want %d", got, c.needs)
			}
		})
	}
}

func TestTheLauncherIsToldWhereTheVolumeIs(t *testing.T) {
	const input = `{in: [{uri: /kfp-artifacts/run/a}]}`
	expect(t, task{artifacts: input}.compile(t).taskRun(t).Spec.TaskSpec.Steps[1].Command[4:], `[/weft-volume]`)
	expect(t, task{artifacts: input, parameters: `{dir: /kfp-artifacts/b}`}.compile(t).taskRun(t).Spec.TaskSpec.Steps[1].Command[4:], `[]`)
}

func TestARootsQueryIsNoPartOfAURI(t *testing.T) {
	k := task{component: makesModel, caching: `enableCache: true`, root: "s3://models/team-a/?region=eu-west-1&endpoint=http://store.example:9000"}
	first := k.compile(t)
	in := instructionOf(t, first.taskRun(t))
	expect(t, []string{in.Directory, in.Context.Root}, `["s3://models/team-a/run/train", "s3://models/team-a/"]`)
	expect(t, in.Connection, `{region: eu-west-1, endpoint: "http://store.example:9000"}`)

	before := k
	k.root = strings.Replace(k.root, "store.example", "other.example", 1)
	if hits(t, before, k) {
		t.Error("a bucket of the same name on another server shares the cache entry")
	}
}

func TestTheRunsClaimsGoWithTheirOwner(t *testing.T) {
	k := task{component: makesModel, config: withWorkspace, parameters: `{dir: /kfp-workspace}`, adjust: func(job *executor.Job) {
		job.Owner = &executor.Owner{Name: "root", UID: "root-uid"}
		job.Source.Settings.ArtifactsClass = "cheap"
	}}
	needs := k.compile(t).child.Needs
	artifacts, workspace := needs[0].(plan.SharedObject).Object.(*corev1.PersistentVolumeClaim), needs[1].(plan.SharedObject).Object.(*corev1.PersistentVolumeClaim)
	expect(t, artifacts.Spec, `{accessModes: [ReadWriteOnce], storageClassName: cheap, resources: {requests: {storage: 10Gi}}}`)
	expect(t, workspace.Spec, `{accessModes: [ReadWriteOnce], storageClassName: fast, resources: {requests: {storage: 2Gi}}}`)
	expect(t, artifacts.OwnerReferences, `[{apiVersion: tekton.dev/v1beta1, kind: CustomRun, name: root, uid: root-uid, controller: true}]`)
	k.uid = "another-task"
	expect(t, k.compile(t).child.Needs[0].(plan.SharedObject).GetName(), artifacts.Name)
}

func TestOnlyLastingOutputsAreCached(t *testing.T) {
	for name, c := range map[string]struct {
		task
		cached bool
	}{
		"no outputs":                  {task{}, true},
		"numbers":                     {task{component: returnsNumber}, true},
		"artifacts on a bound claim":  {task{component: makesModel, run: boundArtifacts}, true},
		"artifacts in a bucket":       {task{component: makesModel, root: "s3://bucket"}, true},
		"artifacts on the run's own":  {task{component: makesModel}, false},
		"artifacts on a template's":   {task{component: makesModel, run: `workspaces: [{name: artifacts, volumeClaimTemplate: {}}]`}, false},
		"a path on the run's own":     {task{parameters: `{dir: /kfp-artifacts/a}`}, false},
		"files left in the workspace": {task{config: withWorkspace, parameters: `{dir: /kfp-workspace}`}, false},
	} {
		t.Run(name, func(t *testing.T) {
			if c.compile(t).Cache != nil {
				t.Error("it is cached without enableCache")
			}
			c.caching = `enableCache: true`
			if got := c.compile(t).Cache != nil; got != c.cached {
				t.Errorf("cached is %v; want %v", got, c.cached)
			}
		})
	}
}

func TestWhatCountsAsTheSameWork(t *testing.T) {
	const cached, keyed = `enableCache: true`, `{enableCache: true, cacheKey: v1}`
	for name, c := range map[string]struct {
		change func(*task)
		// same is for a resume of an uncached task, of a cached one, and of one with a cacheKey.
		same [3]bool
	}{
		"another run":     {func(k *task) { k.uid = "uid-2" }, [3]bool{true, true, true}},
		"a parameter":     {func(k *task) { k.parameters = `{a: "1"}` }, [3]bool{false, false, true}},
		"an artifact":     {func(k *task) { k.artifacts = `{in: [{uri: /elsewhere}]}` }, [3]bool{false, false, true}},
		"an output":       {func(k *task) { k.component = returnsText }, [3]bool{false, false, true}},
		"the image":       {func(k *task) { k.executor = `container: {image: alpine, command: [work]}` }, [3]bool{false, false, true}},
		"an argument":     {func(k *task) { k.executor = `container: {image: busybox, command: [work], args: [a]}` }, [3]bool{false, false, true}},
		"a mounted claim": {func(k *task) { k.pod = `pvcMount: [{constant: data, mountPath: /data}]` }, [3]bool{false, false, false}},
		"a variable":      {func(k *task) { k.executor = `container: {image: busybox, command: [work], env: [{name: A}]}` }, [3]bool{false, false, true}},
		"a ConfigMap":     {func(k *task) { k.pod = `configMapAsVolume: [{configMapName: code, mountPath: /app}]` }, [3]bool{false, false, true}},
		"resources":       {func(k *task) { k.executor = `container: {image: busybox, command: [work], resources: {cpuLimit: 1}}` }, [3]bool{false, true, true}},
		"the storage":     {func(k *task) { k.run = strings.Replace(k.run, "shared", "other", 1) }, [3]bool{false, false, false}},
	} {
		t.Run(name, func(t *testing.T) {
			for i, caching := range []string{"{}", cached, keyed} {
				k := task{component: makesModel, run: boundArtifacts, parameters: `{a: 1}`, caching: caching}
				before, errBefore := k.compile(t).Fingerprint()
				c.change(&k)
				after, errAfter := k.compile(t).Fingerprint()
				if same := maps.Equal(before, after); same != c.same[i] || errBefore != nil || errAfter != nil {
					t.Errorf("with %s, same is %v (%v, %v); want %v", caching, same, errBefore, errAfter, c.same[i])
				}
			}
		})
	}
}

func TestAPathIsOtherWorkOnAnotherClaim(t *testing.T) {
	k := task{component: returnsNumber, artifacts: `{in: [{uri: /kfp-artifacts/a}]}`, run: boundArtifacts, caching: `enableCache: true`}
	before, errBefore := k.compile(t).Fingerprint()
	k.run = strings.Replace(k.run, "shared", "other", 1)
	if after, err := k.compile(t).Fingerprint(); maps.Equal(before, after) || errBefore != nil || err != nil {
		t.Errorf("got %v, %v and %v, %v; want two fingerprints", before, errBefore, after, err)
	}
}

func TestTextIsReusedUnlessItsSpillMayBeGone(t *testing.T) {
	returning := func(uid string) compiled {
		return task{component: returnsText, caching: `enableCache: true`, uid: uid}.compile(t)
	}
	first, second := returning("uid-1"), returning("uid-2")
	before, _ := first.Fingerprint()
	now, err := second.Fingerprint()
	if second.Cache == nil || err != nil || !maps.Equal(before, now) {
		t.Fatalf("two runs cannot share the text: cache %v, fingerprints %v and %v, %v", second.Cache, before, now, err)
	}
	for results, stale := range map[string]bool{
		`{Output: short}`: false,
		`{Output: {weft.dev/spilled: "s3://bucket/a"}}`:  true, // nothing counted the files,
		`{Output: {weft.dev/spilled: /kfp-artifacts/a}}`: true,
	} {
		if why := second.Reject(plan.Succeed(read[map[string]plan.Value](t, results)), plan.Facts{}); (why != "") != stale {
			t.Errorf("%s: got %q; want stale to be %v", results, why, stale)
		}
	}
}

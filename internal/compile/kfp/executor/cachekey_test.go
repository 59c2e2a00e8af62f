package executor_test

import (
	"maps"
	"testing"

	"weft.dev/weft/internal/compile/kfp/executor"
)

// hits reports whether the second task finds the entry that the first left.
func hits(t *testing.T, first, second task) bool {
	t.Helper()
	stored, sought := first.compile(t), second.compile(t)
	before, errBefore := stored.Fingerprint()
	after, errAfter := sought.Fingerprint()
	if errBefore != nil || errAfter != nil || stored.Cache == nil || sought.Cache == nil {
		t.Fatalf("got the caches %v and %v, and the errors %v and %v", stored.Cache, sought.Cache, errBefore, errAfter)
	}
	return stored.Cache.Key == sought.Cache.Key && maps.Equal(before, after)
}

func version1(job *executor.Job) { job.Source.Compiler = 1 }

func TestWhatTheCacheKeyCovers(t *testing.T) {
	const (
		secret     = `secretAsEnv: [{secretName: db, keyToEnv: [{secretKey: url, envVar: URL}]}]`
		namesTask  = `container: {image: busybox, command: [work, "{{$.pipeline_task_name}}"]}`
		namesRun   = `container: {image: busybox, command: [work, "{{$.pipeline_job_uuid}}"], env: [{name: A, value: b}]}`
		mountsData = `pvcMount: [{constant: shared, mountPath: /data}]`
	)
	renamed := func(job *executor.Job) { job.Name, job.DisplayName = "train-2", "Train again" }
	for name, c := range map[string]struct {
		first, second task
		hit           bool
	}{
		"another run": {
			task{executor: namesRun, pod: secret, component: returnsText}, task{executor: namesRun, pod: secret, component: returnsText, uid: "uid-2"}, true,
		},
		"another use of the component": {task{}, task{adjust: renamed}, true},
		"more memory":                  {task{}, task{executor: `container: {image: busybox, command: [work], resources: {memoryLimit: 8}}`}, true},
		"another node":                 {task{}, task{pod: `nodeSelector: {labels: {pool: big}}`, podTemplate: `{tolerations: [{key: spot}]}`}, true},
		"a deadline and a pull secret": {task{}, task{pod: `{activeDeadlineSeconds: 60, imagePullSecret: [{secretName: registry}]}`}, true},
		"the default account, named":   {task{}, task{run: `serviceAccountName: default`}, true},

		"a variable":                  {task{executor: `container: {image: busybox, command: [work], env: [{name: PYTHONPATH, value: /x}]}`}, task{}, false},
		"a variable, with no command": {task{executor: `container: {image: busybox, env: [{name: A}]}`}, task{executor: `container: {image: busybox}`}, false},
		"a variable from a Secret":    {task{pod: secret}, task{}, false},
		"a variable from the run":     {task{podTemplate: `{env: [{name: PYTHONPATH, value: /x}]}`}, task{}, false},
		"a host alias":                {task{podTemplate: `{hostAliases: [{ip: 192.0.2.1, hostnames: [data.example]}]}`}, task{}, false},
		"a ConfigMap over its files":  {task{pod: `configMapAsVolume: [{configMapName: code, mountPath: /app}]`}, task{}, false},
		"another part of a claim":     {task{pod: `pvcMount: [{constant: shared, mountPath: /data, subPath: mine}]`}, task{pod: mountsData}, false},
		"an init container":           {task{pod: `initContainers: [{name: seed, image: busybox}]`}, task{}, false},
		"a sidecar":                   {task{pod: `initContainers: [{name: proxy, image: busybox, restartPolicy: Always}]`}, task{}, false},
		"the user":                    {task{pod: `securityContext: {runAsUser: 7}`}, task{}, false},
		"an annotation of the pod":    {task{pod: `podMetadata: {annotations: {inject: "true"}}`}, task{}, false},
		"the account":                 {task{run: `serviceAccountName: other`}, task{}, false},
		"the bucket":                  {task{component: makesModel, root: "s3://mine"}, task{component: makesModel, root: "s3://ours"}, false},
		"a task name that it reads":   {task{executor: namesTask, adjust: renamed}, task{executor: namesTask}, false},
		"a parameter for an artifact": {
			task{parameters: `{artifacts.in: [{uri: /a}]}`}, task{artifacts: `{in: [{uri: /a}]}`}, false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.first.caching, c.second.caching = `enableCache: true`, `enableCache: true`
			if got := hits(t, c.first, c.second); got != c.hit {
				t.Errorf("hit is %v; want %v", got, c.hit)
			}
			c.first.caching, c.second.caching = `{enableCache: true, cacheKey: v1}`, `{enableCache: true, cacheKey: v1}`
			if !hits(t, c.first, c.second) {
				t.Error("it misses with a cacheKey")
			}
			c.first.caching, c.second.caching = `enableCache: true`, `enableCache: true`
			c.first.adjust, c.second.adjust = version1, version1
			if !hits(t, c.first, c.second) {
				t.Error("it misses in a run of version 1")
			}
		})
	}
}

func TestARunOfVersion1KeepsItsKeyAndCanBeResumed(t *testing.T) {
	current := task{executor: `container: {image: busybox, command: [work], env: [{name: A}]}`, caching: `enableCache: true`}
	old := current
	old.adjust = version1
	if key := old.compile(t).Cache.Key; key != "training" {
		t.Errorf("its key is %q; want the pipeline's name", key)
	}
	if hits(t, old, current) {
		t.Error("a new run trusts an entry whose variables are unknown")
	}
	before, errBefore := old.compile(t).Fingerprint()
	if after, err := current.compile(t).Fingerprint(); !maps.Equal(before, after) || errBefore != nil || err != nil {
		t.Errorf("got %v, %v and %v, %v; want one fingerprint", before, errBefore, after, err)
	}
}

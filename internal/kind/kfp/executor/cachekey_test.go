package executor_test

import (
	"maps"
	"testing"

	"weft.dev/weft/internal/kind/kfp/executor"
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

func TestWhatTheCacheKeyCovers(t *testing.T) {
	const (
		secret     = `secretAsEnv: [{secretName: db, keyToEnv: [{secretKey: url, envVar: URL}]}]`
		namesTask  = `container: {image: busybox, command: [work, "{{$.pipeline_task_name}}"]}`
		namesRun   = `container: {image: busybox, command: [work, "{{$.pipeline_job_uuid}}"], env: [{name: A, value: b}]}`
		namesTime  = `container: {image: busybox, command: [work, "{{$.pipeline_job_schedule_time_utc}}"]}`
		mountsData = `pvcMount: [{constant: shared, mountPath: /data}]`
	)
	renamed := func(job *executor.Job) { job.Name = "train-2" }
	nextNight := func(job *executor.Job) { job.Scheduled = job.Scheduled.AddDate(0, 0, 1) }
	for name, c := range map[string]struct {
		first, second task
		hit           bool
	}{
		"another run": {
			task{executor: namesRun, pod: secret, component: returnsText}, task{executor: namesRun, pod: secret, component: returnsText, uid: "uid-2"}, true,
		},
		"another use of the component":   {task{}, task{adjust: renamed}, true},
		"another night":                  {task{}, task{adjust: nextNight}, true},
		"the same night, which it reads": {task{executor: namesTime}, task{executor: namesTime}, true},
		"more memory":                    {task{}, task{executor: `container: {image: busybox, command: [work], resources: {memoryLimit: 8}}`}, true},
		"another node":                   {task{}, task{pod: `nodeSelector: {labels: {pool: big}}`, podTemplate: `{tolerations: [{key: spot}]}`}, true},
		"a deadline and a pull secret":   {task{}, task{pod: `{activeDeadlineSeconds: 60, imagePullSecret: [{secretName: registry}]}`}, true},
		"the default account, named":     {task{}, task{run: `serviceAccountName: default`}, true},

		"another night, which it reads": {task{executor: namesTime}, task{executor: namesTime, adjust: nextNight}, false},
		"a variable":                    {task{executor: `container: {image: busybox, command: [work], env: [{name: PYTHONPATH, value: /x}]}`}, task{}, false},
		"a variable, with no command":   {task{executor: `container: {image: busybox, env: [{name: A}]}`}, task{executor: `container: {image: busybox}`}, false},
		"a variable from a Secret":      {task{pod: secret}, task{}, false},
		"a variable from the run":       {task{podTemplate: `{env: [{name: PYTHONPATH, value: /x}]}`}, task{}, false},
		"a host alias":                  {task{podTemplate: `{hostAliases: [{ip: 192.0.2.1, hostnames: [data.example]}]}`}, task{}, false},
		"a ConfigMap over its files":    {task{pod: `configMapAsVolume: [{configMapName: code, mountPath: /app}]`}, task{}, false},
		"another part of a claim":       {task{pod: `pvcMount: [{constant: shared, mountPath: /data, subPath: mine}]`}, task{pod: mountsData}, false},
		"an init container":             {task{pod: `initContainers: [{name: seed, image: busybox}]`}, task{}, false},
		"a sidecar":                     {task{pod: `initContainers: [{name: proxy, image: busybox, restartPolicy: Always}]`}, task{}, false},
		"the user":                      {task{pod: `securityContext: {runAsUser: 7}`}, task{}, false},
		"an annotation of the pod":      {task{pod: `podMetadata: {annotations: {inject: "true"}}`}, task{}, false},
		"the account":                   {task{run: `serviceAccountName: other`}, task{}, false},
		"the bucket":                    {task{component: makesModel, root: "s3://mine"}, task{component: makesModel, root: "s3://ours"}, false},
		"a task name that it reads":     {task{executor: namesTask, adjust: renamed}, task{executor: namesTask}, false},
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
		})
	}
}

func TestWhatReadsAReimportMissesInAnotherRun(t *testing.T) {
	for reimport, hit := range map[string]bool{"true": false, "false": true} {
		reader := func(uid string) task {
			importer := task{executor: `importer: {artifactUri: {constant: "s3://data/latest"}, reimport: ` + reimport + `}`, uid: uid}
			return task{caching: `enableCache: true`, uid: uid, artifacts: `{data: ` + importer.compile(t).outcome.Results["artifact"].JSON() + `}`}
		}
		if got := hits(t, reader("uid-1"), reader("uid-2")); got != hit {
			t.Errorf("with reimport: %s, hit is %v; want %v", reimport, got, hit)
		}
		download := task{executor: `importer: {artifactUri: {constant: "s3://data/latest"}, downloadToWorkspace: true, reimport: ` + reimport + `}`, config: `workspace: {size: 1Gi}`}
		if c := download.compile(t); c.child.Build == nil || (c.Never != "") == hit {
			t.Errorf("with reimport: %s, a download has Never %v and the outcome %+v", reimport, c.Never, c.outcome)
		}
	}
}

func TestCleanupIsNeverReused(t *testing.T) {
	for name, adjust := range map[string]func(*executor.Job){
		"an exit task":   func(job *executor.Job) { job.Cleanup = true },
		"a finally task": func(job *executor.Job) { job.Source.Labels = map[string]string{"tekton.dev/memberOf": "finally"} },
	} {
		if c := (task{caching: `{enableCache: true, cacheKey: v1}`, adjust: adjust}).compile(t); c.Cache != nil || c.Never == "" {
			t.Errorf("%s has the cache %v, and Never is %v", name, c.Cache, c.Never)
		}
	}
}

func TestADefaultMissesThePassedValueOnlyForAnIfPresent(t *testing.T) {
	for word, hit := range map[string]bool{`'{"IfPresent": {"InputName": "depth", "Then": "deep"}}'`: false, "plain": true} {
		passed := task{executor: `container: {image: busybox, command: [work, ` + word + `]}`, caching: `enableCache: true`, parameters: `depth: 6`}
		defaulted := passed
		defaulted.adjust = func(job *executor.Job) { job.Defaulted = []string{"depth"} }
		if got := hits(t, passed, defaulted); got != hit {
			t.Errorf("with the argument %s, hit is %v; want %v", word, got, hit)
		}
	}
}

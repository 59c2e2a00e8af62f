package executor_test

import (
	"testing"

	"weft.dev/weft/internal/compile/children"
	"weft.dev/weft/internal/kind/kfp/ir"
)

func TestVariablesAndVolumes(t *testing.T) {
	run := task{
		executor: `container: {image: busybox, command: [work], env: [{name: USER, value: overridden}]}`,
		dag:      `{secret: login, claim: data}`,
		pod: `
secretAsEnv:
- {secretName: ignored, secretNameParameter: {componentInputParameter: secret}, keyToEnv: [{secretKey: user, envVar: USER}]}
- {secretNameParameter: {componentInputParameter: absent}, keyToEnv: [{secretKey: a, envVar: A}]}
configMapAsEnv: [{configMapName: tuning, optional: true, keyToEnv: [{configMapKey: rate, envVar: RATE}]}]
fieldPathAsEnv: [{name: NODE, fieldPath: spec.nodeName}]
secretAsVolume: [{secretName: tls.example, mountPath: /tls}]
configMapAsVolume: [{configMapName: tuning, mountPath: /tuning}]
pvcMount: [{componentInputParameter: claim, mountPath: /in, subPath: in}, {constant: data, mountPath: /out}]
emptyDirMounts: [{volumeName: temp, mountPath: /temp, sizeLimit: 1Gi}]
enabledSharedMemory: {size: 2Gi}
genericEphemeralVolume: [{volumeName: big, mountPath: /big, accessModes: [ReadWriteOnce], size: 5Gi, storageClassName: fast, metadata: {labels: {a: b}}}]
securityContext: {runAsUser: "65534", runAsGroup: "0"}
imagePullPolicy: Never
activeDeadlineSeconds: "20"
initContainers:
- {name: fetch, image: curl, command: [sh, -c], args: [echo $$ $(params.x)], volumeMounts: [{volumeName: data, mountPath: /d}], resources: {limits: {cpu: "1"}}}
- {name: proxy, image: proxy, restartPolicy: Always}`,
	}.compile(t).taskRun(t)

	main := step(t, run, "main")
	main.Command, main.Env, main.VolumeMounts = nil, main.Env[2:], main.VolumeMounts[2:]
	expect(t, main, `
name: main
image: busybox
timeout: 20s
imagePullPolicy: Never
securityContext: {runAsUser: 65534, runAsGroup: 0, `+confined+`}
env:
- {name: USER, valueFrom: {secretKeyRef: {name: login, key: user}}}
- {name: RATE, valueFrom: {configMapKeyRef: {name: tuning, key: rate, optional: true}}}
- {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
volumeMounts:
- {name: weft-volume-0, mountPath: /tls}
- {name: weft-volume-1, mountPath: /tuning}
- {name: weft-volume-2, mountPath: /in, subPath: in}
- {name: weft-volume-2, mountPath: /out}
- {name: temp, mountPath: /temp}
- {name: shm, mountPath: /dev/shm}
- {name: big, mountPath: /big}`)
	expect(t, run.Spec.TaskSpec.Volumes[:6], `
- {name: weft-volume-0, secret: {secretName: tls.example}}
- {name: weft-volume-1, configMap: {name: tuning}}
- {name: weft-volume-2, persistentVolumeClaim: {claimName: data}}
- {name: temp, emptyDir: {sizeLimit: 1Gi}}
- {name: shm, emptyDir: {medium: Memory, sizeLimit: 2Gi}}
- name: big
  ephemeral:
    volumeClaimTemplate:
      metadata: {labels: {a: b}}
      spec: {accessModes: [ReadWriteOnce], storageClassName: fast, resources: {requests: {storage: 5Gi}}}`)
	expect(t, run.Spec.TaskSpec.Steps[1], `
name: init-fetch
securityContext: {`+confined+`}
image: curl
command: [sh, -c]
args: [echo $(WEFT_DOLLAR) $(WEFT_DOLLAR)(params.x)]
env: [{name: WEFT_DOLLAR, value: $}]
computeResources: {limits: {cpu: 1}}
timeout: 20s
volumeMounts: [{name: weft-volume-2, mountPath: /d}]`)
	expect(t, run.Spec.TaskSpec.Sidecars, `[{name: proxy, image: proxy, securityContext: {`+confined+`}}]`)
	expect(t, run.Spec.Timeout, `0s`)
	expect(t, instructionOf(t, run).Env, `[]`)
}

func TestScheduling(t *testing.T) {
	for name, c := range map[string]struct {
		task
		want string
	}{
		"over the run's template": {
			task{
				podTemplate: `{nodeSelector: {zone: a, disk: hdd}, tolerations: [{key: run}], imagePullSecrets: [{name: pull}]}`,
				pod:         `{nodeSelector: {labels: {disk: ssd}}, tolerations: [{key: gpu, tolerationSeconds: "10"}], imagePullSecret: [{secretName: pull}, {secretName: more}]}`,
			},
			`{nodeSelector: {zone: a, disk: ssd}, tolerations: [{key: run}, {key: gpu, tolerationSeconds: 10}], imagePullSecrets: [{name: pull}, {name: more}]}`,
		},
		"from inputs": {
			task{
				dag: `{labels: {disk: ssd}, one: {key: a}, many: '[{"key": "b", "tolerationSeconds": 5.0}]', near: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 9}]}}`,
				pod: `
nodeSelector: {labels: {lost: "yes"}, nodeSelectorJson: {componentInputParameter: labels}}
tolerations: [{tolerationJson: {componentInputParameter: one}}, {tolerationJson: {componentInputParameter: many}}]
nodeAffinity: [{nodeAffinityJson: {componentInputParameter: near}}]`,
			},
			`{nodeSelector: {disk: ssd}, tolerations: [{key: a}, {key: b, tolerationSeconds: 5}], affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 9}]}}}`,
		},
		"absent and empty inputs": {
			task{pod: `{tolerations: [{tolerationJson: {componentInputParameter: absent}}], nodeAffinity: [{nodeAffinityJson: {runtimeValue: {constant: {}}}}]}`}, `null`,
		},
		"a weight makes a term preferred": {
			task{pod: `
nodeAffinity:
- {matchFields: [{key: metadata.name, operator: In, values: [a]}]}
- {matchExpressions: [{key: zone, operator: Exists}], weight: 50}
podAffinity:
- {topologyKey: zone, matchPodLabels: {app: db}, namespaces: [data]}
- {topologyKey: host, matchPodExpressions: [{key: app, operator: Exists}], matchNamespaceLabels: {team: ml}, weight: 1, anti: true}`},
			`
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [a]}]}]}
    preferredDuringSchedulingIgnoredDuringExecution: [{weight: 50, preference: {matchExpressions: [{key: zone, operator: Exists}]}}]
  podAffinity:
    requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {matchLabels: {app: db}}, namespaces: [data]}]
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
    - weight: 1
      podAffinityTerm: {topologyKey: host, labelSelector: {matchExpressions: [{key: app, operator: Exists}]}, namespaceSelector: {matchLabels: {team: ml}}}`,
		},
		"a group that can write artifacts": {task{component: makesModel}, `securityContext: {fsGroup: 65532, fsGroupChangePolicy: OnRootMismatch}`},
		"the run's own group":              {task{component: makesModel, podTemplate: `{securityContext: {fsGroup: 7}}`}, `securityContext: {fsGroup: 7}`},
		"no group for the user's claim":    {task{component: makesModel, pod: `pvcMount: [{constant: data, mountPath: /data}]`}, `null`},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, children.WithoutClaimAffinity(c.compile(t).taskRun(t).Spec.PodTemplate), c.want)
		})
	}
}

func TestMetadata(t *testing.T) {
	run := task{
		pod:    `podMetadata: {labels: {team: ml, weft.dev/run: other}, annotations: {note: a}}`,
		config: `{resourceTtlOnCompletion: 60, resourceTtlOnFailure: "3600"}`,
	}.compile(t).taskRun(t)
	expect(t, []string{run.Labels["team"], run.Labels["pipeline/runid"], run.Labels["weft.dev/run"], run.Labels["weft.dev/task"]}, `[ml, uid-1, run, train]`)
	expect(t, run.Annotations, `{note: a, pipelines.kubeflow.org/run_name: run, sidecar.istio.io/inject: "false",
  weft.dev/ttl: 1m0s, weft.dev/ttl-on-failure: 1h0m0s, weft.dev/path: train, weft.dev/depth: "1"}`)
}

func TestAPodListsEveryInput(t *testing.T) {
	var names []string
	for _, input := range read[*ir.Pod](t, `
secretAsEnv: [{secretNameParameter: {componentInputParameter: a}}, {secretName: fixed}]
secretAsVolume: [{secretNameParameter: {componentInputParameter: b}}]
imagePullSecret: [{secretNameParameter: {componentInputParameter: c}}]
configMapAsEnv: [{configMapNameParameter: {componentInputParameter: d}}]
configMapAsVolume: [{configMapNameParameter: {componentInputParameter: e}}]
pvcMount: [{pvcNameParameter: {componentInputParameter: f}}, {componentInputParameter: g}]
nodeSelector: {nodeSelectorJson: {componentInputParameter: h}}
tolerations: [{tolerationJson: {componentInputParameter: i}}]
nodeAffinity: [{nodeAffinityJson: {componentInputParameter: j}}]`).Inputs() {
		names = append(names, input.DAGInput)
	}
	expect(t, names, `[a, b, c, d, e, f, g, h, i, j]`)
}

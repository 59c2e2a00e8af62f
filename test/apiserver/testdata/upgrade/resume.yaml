# The new release resumes a run that failed under the old one, so each kind of child must have the same fingerprint.
# Only check misses, since the old one did not record the Task that it names.
before:
  objects:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
    - apiVersion: weft.dev/v1alpha1
      kind: Graph
      metadata: {name: etl}
      spec:
        resumeKey: etl
        workspaces: [{name: data}]
        results: [{name: published, value: $(tasks.publish.results.output)}]
        tasks:
          - name: extract
            workspaces: [{name: data}]
            taskSpec:
              workspaces: [{name: data}]
              results: [{name: output}]
              steps: [{name: dump, image: busybox, env: [{name: LEVEL, value: full}], script: echo dumping}]
          - {name: load, forEach: {items: [orders, refunds]}, taskRef: {name: work}, params: [{name: input, value: $(item)}]}
          - {name: index, pipelineRef: {name: index}}
          - {name: check, pipelineSpec: {tasks: [{name: count, taskRef: {name: work}}]}}
          - {name: ticket, taskRef: {apiVersion: example.dev/v1, kind: Ticket}}
          - name: publish
            runAfter: [load, index, check, ticket]
            taskRef: {name: work}
            params: [{name: input, value: $(tasks.extract.results.output)}]
    - apiVersion: tekton.dev/v1beta1
      kind: CustomRun
      metadata: {name: failed}
      spec: &etl
        customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: etl}
        workspaces: [{name: data, persistentVolumeClaim: {claimName: data}}]
  await: {failed: Failed}
after:
  objects:
    - {apiVersion: tekton.dev/v1beta1, kind: CustomRun, metadata: {name: by-key}, spec: *etl}
  await: {by-key: Succeeded}
  then:
    objects:
      - {apiVersion: tekton.dev/v1beta1, kind: CustomRun, metadata: {name: by-name, annotations: {weft.dev/resume-from: failed}}, spec: *etl}
script:
  failed/extract: {results: {output: the first dump}}
  failed/publish: {failures: 1}
children:
  - failed/extract
  - failed/load[orders]
  - failed/load[refunds]
  - failed/index
  - failed/check
  - failed/ticket
  - failed/publish
  - by-key/publish
  - by-name/publish
misses: [by-key/check, by-name/check]
runs:
  failed: {reason: Failed}
  by-key: {reason: Succeeded, results: {published: the first dump}}
  by-name: {reason: Succeeded, results: {published: the first dump}}
fixtures: {graph-failed: failed, graph-resumed: by-name}

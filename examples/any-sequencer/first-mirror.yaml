# Goes on as soon as one mirror has the release, without waiting for the other.
apiVersion: tekton.dev/v1
kind: PipelineRun
metadata:
  generateName: first-mirror-
spec:
  pipelineSpec:
    tasks:
      - name: near
        taskSpec:
          results: [{name: version}]
          steps:
            - {name: probe, image: busybox, script: 'echo 12 > $(results.version.path)'}
      - name: far
        taskSpec:
          steps:
            - {name: probe, image: busybox, script: sleep 10}
      - name: either
        taskRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: AnySequencer}
        params:
          - {name: taskList, value: far}
          - {name: conditions, value: ["results_near_version >= 9"]}
      - name: install
        when:
          - {input: $(tasks.either.results.status), operator: in, values: [Completed]}
        taskSpec:
          steps:
            - {name: install, image: busybox, script: echo installing}

# Tries each mirror in turn, and breaks at the first that has the package.
apiVersion: custom.tekton.dev/v1alpha1
kind: PipelineLoop
metadata: {name: try-mirrors}
spec:
  iterateParam: mirror
  pipelineSpec:
    params: [{name: mirror, type: string}]
    tasks:
      - name: probe
        params: [{name: mirror, value: $(params.mirror)}]
        taskSpec:
          params: [{name: mirror, type: string}]
          results: [{name: found}]
          steps:
            - name: probe
              image: busybox
              env: [{name: MIRROR, value: $(params.mirror)}]
              script: |
                if [ "$MIRROR" = south ]; then found=yes; else found=no; fi
                printf $found | tee $(results.found.path)
      - name: pipelineloop-break-operation
        when: [{input: $(tasks.probe.results.found), operator: in, values: ["yes"]}]
        taskRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: BreakTask, name: pipelineloop-break-operation}
---
apiVersion: tekton.dev/v1
kind: PipelineRun
metadata: {name: find-mirror}
spec:
  pipelineSpec:
    tasks:
      - name: search
        taskRef: {apiVersion: custom.tekton.dev/v1alpha1, kind: PipelineLoop, name: try-mirrors}
        params: [{name: mirror, value: '["north", "south", "east"]'}]
    results:
      - {name: mirror, value: $(tasks.search.results.last-elem)}

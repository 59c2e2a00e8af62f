apiVersion: tekton.dev/v1
kind: PipelineRun
metadata:
  generateName: ci-
spec:
  params:
    - {name: revision, value: main}
  pipelineSpec:
    tasks:
      - name: other-project
        taskSpec: {apiVersion: example.dev/v1, kind: Graph, spec: {anything: goes}}
      - name: fan-out
        params:
          - {name: passed, value: $(params.revision)}
        matrix:
          params:
            - {name: os, value: [linux, darwin]}
        workspaces:
          - {name: source}
        taskSpec:
          apiVersion: weft.dev/v1alpha1
          kind: Graph
          spec:
            tasks:
              - name: build
                taskRef: {name: build}
                workspaces:
                  - {name: source}
                  - {name: cache}
                params:
                  - {name: a, value: $(params.passed) $(params.os)}
                  - {name: b, value: $(params.revision)}
---
apiVersion: v1
kind: List
items:
  - apiVersion: tekton.dev/v1
    kind: Pipeline
    metadata: {name: release}
    spec:
      finally:
        - name: notify
          taskRef: {apiVersion: weft.dev/v1alpha1, kind: Grahp, name: notify}
  - apiVersion: tekton.dev/v1beta1
    kind: CustomRun
    metadata: {name: nested}
    spec:
      params:
        - {name: passed, value: x}
      customSpec:
        apiVersion: weft.dev/v1alpha1
        kind: Graph
        spec:
          tasks:
            - name: outer
              when:
                - cel: params.passed == "x"
              taskSpec:
                apiVersion: weft.dev/v1alpha1
                kind: Graph
                spec:
                  tasks:
                    - name: pause
                      wait:
                        duration: $(params.passed)

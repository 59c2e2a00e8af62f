apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata:
  name: pipelines
spec:
  customSpec:
    apiVersion: weft.dev/v1alpha1
    kind: Graph
    spec:
      tasks:
        - name: direct
          pipelineSpec:
            tasks: [{name: build, taskRef: {name: build}}]
        - name: custom
          taskSpec:
            apiVersion: tekton.dev/v1
            kind: Pipeline
            spec:
              tasks:
                - {name: test, taskRef: {name: test}}
                - {name: push, runAfter: [test], taskRef: {name: push}}

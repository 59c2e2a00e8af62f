apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata:
  name: regions
spec:
  params:
    - {name: region, value: [eu, us, ap]}
  customSpec:
    apiVersion: custom.tekton.dev/v1alpha1
    kind: PipelineLoop
    spec:
      iterateParam: region
      pipelineSpec:
        params: [{name: region, type: string}]
        tasks:
          - name: fetch
            matrix:
              params: [{name: day, value: [sat, sun]}]
            taskRef: {name: fetch}
          - name: is-large
            params: [{name: outcome, value: 2 > 3}]
            taskSpec: {apiVersion: cel.tekton.dev/v1alpha1, kind: CEL, spec: {}}
          - name: compact
            when: [{input: "false", operator: in, values: ["true"]}]
            taskRef: {name: compact}
          - name: tables
            runAfter: [fetch]
            params: [{name: table, value: [orders, users]}]
            taskSpec:
              apiVersion: custom.tekton.dev/v1alpha1
              kind: PipelineLoop
              spec:
                iterateParam: table
                pipelineSpec:
                  params: [{name: table, type: string}]
                  tasks: [{name: load, taskRef: {name: load}}]
          - name: publish
            runAfter: [tables]
            taskRef: {name: publish}

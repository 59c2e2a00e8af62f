apiVersion: tekton.dev/v1
kind: PipelineRun
metadata:
  name: ci
spec:
  params:
    - {name: regions, value: [eu, us]}
  pipelineSpec:
    params:
      - {name: regions, type: array}
    tasks:
      - name: version
        taskRef:
          resolver: git
          params:
            - {name: pathInRepo, value: version.yaml}
      - name: deploy
        params:
          - name: regions
            value: $(params.regions[*])
          - name: flags
            value: $(tasks.version.results.flags[*])
        taskSpec:
          apiVersion: weft.dev/v1alpha1
          kind: Graph
          spec:
            params:
              - {name: regions, type: array}
              - {name: flags, type: array}
            tasks:
              - name: roll
                forEach:
                  items: $(params.regions)
                approval: {message: Roll out}
              - name: flag
                matrix:
                  params:
                    - name: flag
                      value: $(params.flags[*])
                taskRef: {name: set-flag}

# A loop in a child CustomRun, beside a child PipelineRun.
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: checks}
spec:
  params: [{name: names, type: array}]
  tasks:
    - name: check
      forEach: {items: "$(params.names[*])"}
      retries: 1
      params: [{name: name, value: $(item)}]
      taskSpec:
        params: [{name: name}]
        results: [{name: name}]
        steps:
          - name: greet
            image: busybox
            script: echo hello $(params.name); printf $(params.name) >$(results.name.path)
          - name: judge
            image: busybox
            script: |
              echo "verdict: $(params.name)"
              test $(params.name) = good || exit 3
---
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: levels}
spec:
  params: [{name: names, type: array}]
  tasks:
    - name: nested
      taskRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: checks}
      params: [{name: names, value: "$(params.names[*])"}]
    - name: piped
      pipelineSpec:
        tasks:
          - name: inside
            taskSpec:
              steps: [{name: say, image: busybox, script: echo in a PipelineRun}]

# No node has this label. The loop has more pods than a status names, and than describe reads one by one.
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: pending}
spec:
  podTemplate: {nodeSelector: {gpu: a100}}
  parallelism: 200
  tasks:
    - name: train
      forEach: {range: {to: 120}}
      parallelism: 120
      taskSpec: &work
        steps: [{image: busybox, command: ["true"]}]
    - name: piped
      pipelineSpec:
        tasks: [{name: inside, taskSpec: *work}]
    - name: nested
      taskSpec:
        apiVersion: weft.dev/v1alpha1
        kind: Graph
        spec:
          podTemplate: {nodeSelector: {gpu: a100}}
          tasks: [{name: score, taskSpec: *work}]

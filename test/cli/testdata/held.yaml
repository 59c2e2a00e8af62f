# Its pods stay Pending on the kwok node.
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: held}
spec:
  podTemplate:
    nodeSelector: {type: kwok}
    tolerations: [{key: kwok, operator: Exists}]
  tasks:
    - name: work
      forEach: {range: {to: 5}}
      parallelism: 1
      taskSpec:
        metadata: {annotations: {test.weft.dev/hold: "true"}}
        steps: [{image: busybox, script: "true"}]
  finally:
    - {name: linger, wait: {duration: 30m}}

apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: NAME}
spec:
  podTemplate: {nodeSelector: {type: kwok}, tolerations: [{key: kwok, operator: Exists}]}
  tasks:
    - {name: first, taskRef: {name: work}, retries: 4}
    - {name: second, taskRef: {name: work}, runAfter: [first], retries: 4}
---
apiVersion: weft.dev/v1alpha1
kind: RunConfiguration
metadata: {name: NAME}
spec:
  run:
    ref: {kind: Graph, name: NAME}
    annotations: {test.weft.dev/hold: "true"}
  triggers:
    onChange: [runSpec]

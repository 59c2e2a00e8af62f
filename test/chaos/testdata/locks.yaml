apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: NAME}
spec:
  podTemplate: {nodeSelector: {type: kwok}, tolerations: [{key: kwok, operator: Exists}]}
  tasks:
    - name: write
      taskRef: {name: work}
      forEach: {items: [orders, users, refunds]}
      locks: [{name: warehouse}]
      retries: 4
---
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: NAME}
spec:
  customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: NAME}

apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: NAME}
spec:
  podTemplate: {nodeSelector: {type: kwok}, tolerations: [{key: kwok, operator: Exists}]}
  onFailure: cancel
  tasks:
    - {name: endless, taskRef: {name: work}, retries: 2}
    - {name: broken, taskRef: {name: work}, retries: 1}
    - {name: never, taskRef: {name: work}, runAfter: [broken]}
  finally:
    - {name: tidy, taskRef: {name: work}, retries: 2}
---
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: NAME}
spec:
  customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: NAME}

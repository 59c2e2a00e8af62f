# The first attempt's first step is OOM-killed. Tekton fails the TaskRun, and the second step waits for ever.
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: NAME}
spec:
  podTemplate: {nodeSelector: {type: kwok}, tolerations: [{key: kwok, operator: Exists}]}
  tasks:
    - name: greedy
      retries: 4
      taskSpec:
        steps:
          - {name: build, image: busybox, command: ["true"]}
          - {name: push, image: busybox, command: ["true"]}
  finally:
    - {name: tidy, taskRef: {name: work}, retries: 4}
---
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: NAME}
spec:
  customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: NAME}

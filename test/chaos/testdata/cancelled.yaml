# The first task has a real pod, which takes a while to stop.
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: NAME}
spec:
  tasks:
    - name: endless
      retries: 2
      taskSpec:
        steps: [{name: main, image: busybox, command: [sleep, "3600"]}]
    - {name: never, taskRef: {name: work}, runAfter: [endless]}
  finally:
    - name: tidy
      taskRef: {name: work}
      retries: 2
      podTemplate: {nodeSelector: {type: kwok}, tolerations: [{key: kwok, operator: Exists}]}
---
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: NAME}
spec:
  customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: NAME}

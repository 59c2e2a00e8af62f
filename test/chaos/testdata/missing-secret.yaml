# Tekton fails these TaskRuns and leaves their pods, which are real, pending.
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: NAME}
spec:
  onFailure: continue
  tasks:
    - name: unstarted
      retries: 1
      locks: [{name: warehouse}]
      taskRef: {name: needs-token}
    - name: nested
      pipelineSpec:
        tasks: [{name: inner, taskRef: {name: needs-token}}]
  finally:
    - name: tidy
      taskRef: {name: work}
      podTemplate: {nodeSelector: {type: kwok}, tolerations: [{key: kwok, operator: Exists}]}
---
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: NAME}
spec:
  customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: NAME}

# The first task has a real pod, which hands its result over the link. The result is over 4 KiB, and small enough
# for the journal to stay in one segment, which is all that the watcher reads.
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: NAME}
spec:
  tasks:
    - name: count
      retries: 4
      largeResults: [numbers]
      taskSpec:
        results: [{name: numbers}]
        steps: [{name: main, image: busybox, script: "seq 1500 >$(results.numbers.path)"}]
    - name: use
      taskRef: {name: work}
      retries: 4
      params: [{name: what, cel: string(size(tasks.count.results.numbers))}]
      podTemplate: {nodeSelector: {type: kwok}, tolerations: [{key: kwok, operator: Exists}]}
  results:
    - {name: size, cel: size(tasks.count.results.numbers)}
---
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: NAME}
spec:
  customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: NAME}

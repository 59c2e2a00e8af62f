apiVersion: weft.dev/v1alpha1
kind: Semaphore
metadata: {name: warehouse}
spec: {limit: 0}
---
apiVersion: tekton.dev/v1
kind: Task
metadata: {name: work}
spec:
  params: [{name: subject, default: ""}]
  steps: [{image: busybox, script: "true"}]
---
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: shared}
spec:
  podTemplate:
    nodeSelector: {type: kwok}
    tolerations: [{key: kwok, operator: Exists}]
  tasks:
    - {name: fetch, taskRef: {name: work}}
    - name: build
      taskRef: {name: work}
      forEach: {items: [api, web]}
      params: [{name: subject, value: $(item)}]
      cache: {ttl: 1h}
    - {name: load, taskRef: {name: work}, locks: [{name: warehouse}]}
    - {name: publish, runAfter: [load], taskRef: {name: work}}

apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: NAME}
spec:
  podTemplate: {nodeSelector: {type: kwok}, tolerations: [{key: kwok, operator: Exists}]}
  parallelism: 2
  tasks:
    - {name: list, taskRef: {name: list}, retries: 4}
    - name: load
      taskRef: {name: work}
      forEach: {items: $(tasks.list.results.tables)}
      params: [{name: what, value: $(item)}]
      retries: 4
    - {name: flaky, taskRef: {name: work}, runAfter: [load], retries: 4}
  finally:
    - {name: tidy, taskRef: {name: work}, retries: 4}
  results:
    - {name: tables, value: $(tasks.list.results.tables)}
---
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: NAME}
spec:
  customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: NAME}

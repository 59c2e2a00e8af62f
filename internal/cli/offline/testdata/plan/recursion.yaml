apiVersion: weft.dev/v1alpha1
kind: Graph
metadata:
  name: countdown
spec:
  params:
    - name: from
  tasks:
    - name: again
      when:
        - cel: int(params.from) != 0
      graphRef: {name: countdown}
      params:
        - {name: from, cel: int(params.from) - 1}
---
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata:
  name: hydra
spec:
  tasks:
    - {name: left, graphRef: {name: hydra}}
    - {name: right, graphRef: {name: hydra}}
---
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata:
  name: as-custom-task
spec:
  tasks:
    - name: again
      taskRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: as-custom-task}

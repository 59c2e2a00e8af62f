apiVersion: tekton.dev/v1
kind: Task
metadata:
  name: load-table
spec:
  params:
    - name: table
  results:
    - name: rows
  steps:
    - {name: load, image: busybox}
---
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata:
  name: references
spec:
  params:
    - name: date
  tasks:
    - name: list
      taskRef: {name: list-tables}
      params:
        - name: day
          value: $(params.dat)
    - name: load
      runAfter:
        - list
        - lits
      graphSpec:
        tasks:
          - name: inner
            wait: {duration: soon}
---
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata:
  name: Fields
spec:
  paralelism: 2
  podTemplate:
    nodeSelector:
      zone: a
      example.com/rack: 7
  tasks:
    - name: a
      retries: two
---
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata:
  name: against-the-task
spec:
  tasks:
    - name: load
      taskRef: {name: load-table}
  results:
    - name: rows
      value: $(tasks.load.results.row)
---
apiVersion: weft.dev/v1
kind: Graph
metadata: {name: version}
---
apiVersion: weft.dev/v1alpha1
kind: graph
metadata: {name: kind}
---
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: indentation}
spec:
tasks: []

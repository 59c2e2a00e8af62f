apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: gates}
spec:
  onFailure: continue
  tasks:
    - name: first
      approval: {users: [alice], groups: [release]}
    - name: nested
      taskSpec:
        apiVersion: weft.dev/v1alpha1
        kind: Graph
        spec:
          tasks: [{name: second, approval: {message: Go on}}]
    - {name: after, runAfter: [first, nested], wait: {duration: 1s}}
    - {name: stay-open, wait: {duration: 30m}}

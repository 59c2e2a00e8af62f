apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: loops}
spec:
  customSpec:
    apiVersion: weft.dev/v1alpha1
    kind: Graph
    spec:
      tasks:
        - name: empty
          forEach: {cel: "[]"}
          taskSpec: &work
            results: [{name: out}]
            steps: [{name: work, image: busybox, script: "true"}]
        - name: slow
          forEach: {range: {to: 50}}
          parallelism: 2
          wait: {duration: 1h}
        - name: stopped
          forEach: {range: {to: 50}}
          parallelism: 1
          taskSpec: *work
        - name: lenient
          forEach: {items: [a, b]}
          tolerate: 1
          taskSpec: *work
        - name: after
          runAfter: [slow]
          taskSpec: *work

apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: wide}
spec:
  customSpec:
    apiVersion: weft.dev/v1alpha1
    kind: Graph
    spec:
      onFailure: continue
      tasks:
        - name: item
          forEach: {range: {to: 100000}}
          taskSpec:
            results: [{name: out}]
            steps: [{name: work, image: busybox, script: "true"}]

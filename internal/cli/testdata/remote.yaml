apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: fleet}
spec:
  customSpec:
    apiVersion: weft.dev/v1alpha1
    kind: Graph
    spec:
      tasks:
        - name: visit
          forEach: {items: [east, west]}
          cluster: {name: $(item)}
          taskSpec:
            steps: [{name: work, image: busybox, script: echo working}]

apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: stopped}
spec:
  customSpec:
    apiVersion: weft.dev/v1alpha1
    kind: Graph
    spec:
      onFailure: continue
      tasks:
        - name: slow
          timeout: 45s
          taskSpec: &hangs
            steps: [{name: work, image: busybox, script: "seq 100; sleep 3600"}]
        - name: endless
          taskSpec: *hangs
        - name: inner
          pipelineSpec:
            tasks: [{name: hang, taskSpec: *hangs}]

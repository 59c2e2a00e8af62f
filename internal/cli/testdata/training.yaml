apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: training}
spec:
  customSpec:
    apiVersion: weft.dev/v1alpha1
    kind: Graph
    spec:
      tasks:
        - name: train
          taskSpec: &work
            steps: [{name: work, image: busybox, script: "true"}]
        - name: index
          taskSpec: *work
        - name: serve
          pipelineSpec:
            tasks: [{name: deploy, taskRef: {name: deploy}}]
        - name: lint
          pipelineSpec:
            tasks: [{name: vet, taskRef: {name: vet}}]
        - name: nested
          taskSpec:
            apiVersion: weft.dev/v1alpha1
            kind: Graph
            spec:
              tasks: [{name: score, taskSpec: *work}, {name: plot, taskSpec: *work}]
        - name: publish
          runAfter: [train]
          taskSpec: *work

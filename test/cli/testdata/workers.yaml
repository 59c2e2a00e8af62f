apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: pooled}
spec:
  customSpec:
    apiVersion: weft.dev/v1alpha1
    kind: Graph
    spec:
      workers: 1
      tasks:
        - name: each
          forEach: {items: [a, b]}
          params: [{name: item, value: $(item)}]
          taskSpec:
            steps:
              - {name: first, image: busybox, script: "echo item $(params.item); test $(params.item) = a || sleep 600"}
              - {name: last, image: busybox, script: printf "no newline"}
        - name: before
          taskSpec: {steps: [{name: main, image: busybox, script: "true"}]}
        - name: other
          runAfter: [before]
          taskSpec: {steps: [{name: main, image: busybox, script: echo other}]}

apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: release}
spec:
  customSpec:
    apiVersion: weft.dev/v1alpha1
    kind: Graph
    spec:
      onFailure: continue
      tasks:
        - name: images
          forEach: {items: [api, worker]}
          taskSpec: &work
            results: [{name: out}]
            steps: [{name: work, image: busybox, script: "true"}]
        # Each iteration is a CustomRun, with a journal of its own.
        - name: build
          forEach: {items: [api, worker]}
          taskSpec:
            apiVersion: weft.dev/v1alpha1
            kind: Graph
            spec:
              tasks:
                - name: compile
                  taskSpec: *work
                - name: test
                  runAfter: [compile]
                  forEach: {items: [amd64, arm64]}
                  taskSpec: *work
        - name: soak
          wait: {duration: 1h}
        - name: sign-off
          timeout: 90m
          approval: {message: "Ship it?", users: [alice], groups: [release]}
        - name: ship
          runAfter: [sign-off, soak]
          taskSpec: *work

# Files passed between tasks: one claim, with a subPath for each producer, where Argo Workflows has artifacts.
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata:
  name: artifacts
spec:
  workspaces:
    - name: store
  tasks:
    # Every iteration writes the same file name, into a directory of its own.
    - name: build
      forEach:
        items: [amd64, arm64]
      params:
        - {name: arch, value: $(item)}
      workspaces:
        - {name: out, workspace: store, subPath: build/$(item)}
      taskSpec:
        params:
          - name: arch
        workspaces:
          - name: out
        steps:
          - name: build
            image: busybox
            env:
              - {name: ARCH, value: $(params.arch)}
            script: |
              echo "built for $ARCH" >$(workspaces.out.path)/app
    # The directory above them holds them all.
    - name: bundle
      runAfter: [build]
      workspaces:
        - {name: in, workspace: store, subPath: build}
      taskSpec:
        workspaces:
          - {name: in, readOnly: true}
        results:
          - name: contents
        steps:
          - name: bundle
            image: busybox
            script: |
              cd $(workspaces.in.path)
              grep . */app | tee $(results.contents.path)
  results:
    - name: contents
      value: $(tasks.bundle.results.contents)
---
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata:
  name: artifacts
spec:
  customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: artifacts}
  workspaces:
    - name: store
      volumeClaimTemplate:
        spec:
          accessModes: [ReadWriteOnce]
          resources:
            requests: {storage: 16Mi}

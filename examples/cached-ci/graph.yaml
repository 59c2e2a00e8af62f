# Builds and tests each module of a repository with no shared volume. Only the modules that changed run again.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: ci-artifacts
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 64Mi}
---
# Stands in for git-clone. A revision is a list of the modules' sources.
apiVersion: tekton.dev/v1
kind: Task
metadata:
  name: clone
spec:
  params:
    - name: revision
  workspaces:
    - name: output
  steps:
    - name: clone
      image: busybox
      workingDir: $(workspaces.output.path)
      env:
        - {name: REVISION, value: $(params.revision)}
      script: |
        for module in $REVISION; do
          mkdir -p "modules/${module%=*}"
          echo "${module#*=}" >"modules/${module%=*}/main.txt"
        done
---
apiVersion: tekton.dev/v1
kind: Task
metadata:
  name: build
spec:
  workspaces:
    - name: source
  steps:
    - name: build
      image: busybox
      workingDir: $(workspaces.source.path)
      script: |
        mkdir bin
        printf '#!/bin/sh\necho %s\n' "$(cat main.txt)" >bin/app
        chmod +x bin/app
---
apiVersion: tekton.dev/v1
kind: Task
metadata:
  name: test
spec:
  workspaces:
    - name: source
  steps:
    - name: test
      image: busybox
      workingDir: $(workspaces.source.path)
      script: |
        if [ "$(bin/app)" = bug ]; then
          echo "FAIL $(bin/app)" | tee report.txt
          exit 1
        fi
        echo "ok $(bin/app)" | tee report.txt
---
apiVersion: tekton.dev/v1
kind: Task
metadata:
  name: merge-reports
spec:
  workspaces:
    - name: data
  steps:
    - name: merge
      image: busybox
      workingDir: $(workspaces.data.path)
      script: |
        cat reports/* | tee summary.txt
---
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata:
  name: cached-ci
spec:
  description: Builds and tests the modules that changed
  artifactStore: claim://ci-artifacts
  onFailure: continue
  params:
    - name: revision
  tasks:
    - name: clone
      taskRef: {name: clone}
      params:
        - {name: revision, value: $(params.revision)}
      outputs:
        - {name: modules, workspace: output, path: modules, split: true}
    - name: module
      forEach:
        items: $(tasks.clone.results.modules)
      params:
        - {name: source, value: $(item.files)}
      graphSpec:
        params:
          - name: source
        tasks:
          - name: build
            taskRef: {name: build}
            cache: {}
            inputs:
              - {workspace: source, from: $(params.source)}
            outputs:
              - {name: bin, workspace: source, path: bin}
          - name: test
            taskRef: {name: test}
            cache: {}
            inputs:
              - {workspace: source, path: bin, from: $(tasks.build.results.bin)}
            outputs:
              - {name: report, workspace: source, path: report.txt, when: always}
        results:
          - {name: report, value: $(tasks.test.results.report)}
  finally:
    - name: merge
      taskRef: {name: merge-reports}
      inputs:
        - {workspace: data, path: reports, from: "$(tasks.module.results.report[*])"}
      outputs:
        - {name: summary, workspace: data, path: summary.txt}
      stdout:
        - name: text
  results:
    - {name: summary, value: $(tasks.merge.results.text)}

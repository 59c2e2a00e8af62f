# Builds only the packages that a change affects, each after the ones that it imports.
apiVersion: tekton.dev/v1
kind: Task
metadata:
  name: build-package
spec:
  params:
    - name: package
  results:
    - name: artifact
  steps:
    - name: build
      image: busybox
      env:
        - {name: PACKAGE, value: $(params.package)}
      script: |
        printf '%s.tar' "$PACKAGE" | tee $(results.artifact.path)
---
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata:
  name: monorepo-ci
spec:
  description: Builds the packages that a change affects
  params:
    - {name: changed, type: array}
  tasks:
    - name: plan
      taskSpec:
        results:
          - name: graph
        steps:
          - name: plan
            image: busybox
            args: ["$(params.changed[*])"]
            script: |
              #!/bin/sh
              # Each line is a package and what it imports. A build tool would give you this.
              cat >/tmp/packages <<END
              lib
              api lib
              web api lib
              cli
              END
              printf '%s\n' "$@" | cut -d/ -f1 >/tmp/changed

              awk '
                NR == FNR { changed[$1]; next }
                {
                  after = ""
                  for (i = 2; i <= NF; i++) if ($i in affected) after = after $i ", "
                  if (after == "" && !($1 in changed)) next
                  affected[$1]
                  tasks = tasks "- name: " $1 "\n  runAfter: [" after "]\n  taskRef: {name: build-package}\n"
                  tasks = tasks "  params: [{name: package, value: " $1 "}]\n"
                  artifacts = artifacts (artifacts ? ", " : "") "tasks." $1 ".results.artifact"
                }
                END { printf "tasks:\n%sresults:\n- name: artifacts\n  cel: \"[%s]\"\n", tasks, artifacts }
              ' /tmp/changed /tmp/packages | tee $(results.graph.path)
    - name: build
      graphFrom:
        value: $(tasks.plan.results.graph)
        allowTasks: [build-*]
  results:
    - name: artifacts
      value: $(tasks.build.results.artifacts[*])

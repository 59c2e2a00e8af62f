# A failure that another task handles, and a report of what failed.
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: handled}
spec:
  tasks:
    - name: fetch
      onError: handled
      taskSpec:
        results: [{name: rows}]
        steps: [{image: busybox, script: exit 3}]
    - name: load # is skipped
      runAfter: [fetch]
      taskSpec:
        steps: [{image: busybox, script: echo loading}]
    - name: keep-yesterday
      join: done
      when: [{cel: tasks.fetch.exitCode == 3}]
      taskSpec:
        steps: [{image: busybox, script: echo the source has no new rows}]
  finally:
    - name: report
      params:
        - {name: rows, value: $(tasks.fetch.results.rows), default: "0"}
        - name: failed
          cel: json('$(context.graph.failures)').map(f, f.path + " exited with " + string(f.exitCode)).join("; ")
      stdout: [{name: text}]
      taskSpec:
        steps:
          - image: busybox
            env: [{name: TEXT, value: "$(params.rows) rows; $(params.failed)"}]
            script: echo "$TEXT"
  results: [{name: report, value: $(tasks.report.results.text)}]
---
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: handled}
spec:
  customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: handled}

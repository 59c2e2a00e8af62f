apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: etl}
spec:
  customSpec:
    apiVersion: weft.dev/v1alpha1
    kind: Graph
    spec:
      onFailure: continue
      tasks:
        - name: list
          taskSpec: &work
            results: [{name: out}]
            steps: [{name: work, image: busybox, script: "true"}]
        - name: load
          runAfter: [list]
          forEach: {range: {to: 1000}}
          parallelism: 20
          retries: 1
          retryPolicy: {backoff: 5m}
          taskSpec: *work
        - name: vacuum
          when: [{input: monday, operator: in, values: [sunday]}]
          taskSpec: *work
        - name: publish
          runAfter: [load]
          taskSpec: *work
        - name: notify
          runAfter: [publish]
          taskSpec: *work
      finally:
        - name: unlock
          taskSpec: *work
      results:
        - {name: tables, value: $(tasks.list.results.out)}

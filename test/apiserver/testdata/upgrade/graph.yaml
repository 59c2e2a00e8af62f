# Caught in a loop, in a task that is to be retried, in a child pipeline and in a custom task.
before:
  objects:
    - apiVersion: weft.dev/v1alpha1
      kind: Graph
      metadata: {name: load-table}
      spec:
        params: [{name: table}]
        results: [{name: rows, value: $(tasks.write.results.output)}]
        tasks:
          - {name: read, taskRef: {name: work}, params: [{name: input, value: $(params.table)}]}
          - {name: write, taskRef: {name: work}, params: [{name: input, value: rows of $(tasks.read.results.output)}]}
    - apiVersion: tekton.dev/v1beta1
      kind: CustomRun
      metadata: {name: nightly}
      spec:
        params: [{name: day, value: monday}]
        workspaces: [{name: data, volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}}]
        customSpec:
          apiVersion: weft.dev/v1alpha1
          kind: Graph
          spec:
            params: [{name: day}]
            workspaces: [{name: data}]
            results:
              - {name: loaded, value: "$(tasks.load.results.rows[*])"}
              - {name: report, value: $(tasks.report.results.output)}
            tasks:
              - name: load
                forEach: {items: [orders, refunds, users]}
                parallelism: 1
                graphRef: {name: load-table}
                params: [{name: table, value: $(item)}]
              - name: flaky
                retries: 2
                workspaces: [{name: data}]
                taskSpec:
                  workspaces: [{name: data}]
                  steps: [{name: fetch, image: busybox, script: echo fetching}]
              - name: index
                pipelineRef: {name: index}
                params: [{name: input, value: $(params.day)}]
              - name: ticket
                taskRef: {apiVersion: example.dev/v1, kind: Ticket}
                params: [{name: input, value: T-1}]
              - name: build
                matrix: {params: [{name: input, value: [amd64, arm64]}]}
                taskRef: {name: work}
              - name: weekly
                when: [{input: $(params.day), operator: in, values: [sunday]}]
                taskRef: {name: work}
              - {name: soak, runAfter: [flaky], wait: {duration: 1s}}
              - name: report
                runAfter: [soak, load]
                taskRef: {name: work}
                params: [{name: input, value: $(tasks.index.results.output) $(tasks.ticket.results.output)}]
            finally:
              - {name: tidy, taskRef: {name: work}}
script:
  nightly/load[refunds]/read: {until: upgraded}
  nightly/flaky: {until: stopped, failures: 2}
  nightly/index: {until: stopped}
  nightly/ticket: {until: upgraded}
children:
  - nightly/load[orders]/read
  - nightly/load[orders]/write
  - nightly/load[refunds]/read
  - nightly/load[refunds]/write
  - nightly/load[users]/read
  - nightly/load[users]/write
  - nightly/flaky
  - nightly/flaky
  - nightly/flaky
  - nightly/index
  - nightly/ticket
  - nightly/build[{"input":"amd64"}]
  - nightly/build[{"input":"arm64"}]
  - nightly/report
  - nightly/tidy
runs:
  nightly:
    reason: Succeeded
    results: {loaded: '["rows of orders","rows of refunds","rows of users"]', report: monday T-1}
fixtures: {graph: nightly}

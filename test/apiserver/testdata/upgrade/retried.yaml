# Caught in the run's first attempt, which then fails. The second keeps what succeeded, a computed graph among it.
before:
  objects:
    - apiVersion: tekton.dev/v1beta1
      kind: CustomRun
      metadata: {name: ci}
      spec:
        retries: 1
        customSpec:
          apiVersion: weft.dev/v1alpha1
          kind: Graph
          spec:
            results: [{name: published, value: $(tasks.publish.results.output)}]
            tasks:
              - {name: plan, taskRef: {name: work}}
              - {name: build, graphFrom: {value: $(tasks.plan.results.output), allowTasks: [work]}}
              - name: search
                runAfter: [build]
                forEach: {items: [north, south, east]}
                parallelism: 1
                stopWhen: results.output == "south"
                taskRef: {name: work}
                params: [{name: input, value: $(item)}]
              - {name: publish, runAfter: [search], taskRef: {name: work}, params: [{name: input, value: v1.4}]}
script:
  ci/plan:
    results:
      output: |
        tasks:
        - {name: package, forEach: {items: [api, web], key: $(item)}, taskRef: {name: work}}
  ci/publish: {until: stopped, failures: 1}
children:
  - ci/plan
  - ci/build/package[api]
  - ci/build/package[web]
  - ci/search[north]
  - ci/search[south]
  - ci/publish
  - ci/publish
runs:
  ci: {reason: Succeeded, results: {published: v1.4}}
fixtures: {graph-retried: ci}

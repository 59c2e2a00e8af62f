apiVersion: weft.dev/v1alpha1
kind: Graph
metadata:
  name: release
spec:
  params:
    - name: channel
    - {name: targets, default: [linux, darwin, windows]}
    - {name: shards, default: "1000"}
  concurrency: {key: release-$(params.channel)}
  resumeKey: release-$(params.channel)
  workspaces:
    - name: source
  tasks:
    - name: fetch
      taskSpec:
        results:
          - {name: changed, type: array}
          - name: delay
        steps:
          - {name: fetch, image: busybox}
    - name: build
      runAfter: [fetch]
      taskRef: {name: build}
      forEach:
        items: $(params.targets[*])
      when:
        - cel: item != "windows"
      retries: 2
      cache: {}
    - name: test
      runAfter: [fetch]
      taskRef: {name: build}
      forEach:
        range: {to: $(params.shards)}
      parallelism: 20
    - name: docs
      forEach:
        items: $(tasks.fetch.results.changed)
      params:
        - {name: page, value: $(item)}
      locks:
        - name: page-$(item)
      graphSpec:
        tasks:
          - name: render
            taskRef: {name: render}
          - name: publish
            runAfter: [render]
            when:
              - {input: $(params.page), operator: notin, values: [draft]}
            graphRef: {name: publish}
    - name: sign
      join: any
      runAfter: [build, test]
      when:
        - {input: $(params.channel), operator: in, values: [stable]}
      approval: {message: Sign it}
      timeout: 24h
    - name: announce
      taskRef: {name: build}
      params:
        - {name: by, value: $(tasks.sign.results.approver)}
    - name: soak
      wait: {duration: $(tasks.fetch.results.delay)}
  finally:
    - name: clean
      taskRef: {name: build}
---
apiVersion: tekton.dev/v1
kind: Task
metadata:
  name: build
spec:
  steps:
    - {name: build, image: busybox}

# A deploy that a person sizes, that one run at a time makes to each region, and that a newer run does not interrupt.
apiVersion: v1
kind: ConfigMap
metadata: {name: site}
data: {region: north, minutes: "5"}
---
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: deploy}
spec:
  params:
    - {name: region, default: $(configMaps.site.region)}
    - {name: minutes, default: $(configMaps.site.minutes)}
  concurrency: {key: deploy, strategy: cancelOlder}
  tasks:
    - name: ask
      approval:
        message: Deploy to $(params.region)?
        params:
          - {name: size, enum: [small, large]}
          - {name: retries, default: "1"}
    - name: deploy
      interruptible: false
      locks: [{name: region-$(params.region), limit: 1}]
      bounds: {timeout: $(params.minutes)m, retries: $(tasks.ask.results.retries)}
      retryPolicy: {backoff: 10s, maxDuration: 10m}
      params: [{name: size, value: $(tasks.ask.results.size)}]
      taskSpec:
        results: [{name: done}]
        steps: [{image: busybox, script: "sleep 5; printf '$(params.size) in $(params.region)' >$(results.done.path)"}]
  results: [{name: done, value: $(tasks.deploy.results.done)}]
---
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: deploy}
spec:
  customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: deploy}

# Loads each day's orders, and then reports on them. A load fails until the ConfigMap "warehouse" exists.
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: load}
spec:
  params: [{name: day}]
  tasks:
    - name: load
      taskSpec:
        results: [{name: partition}]
        steps:
          - image: busybox
            env: [{name: HOST, valueFrom: {configMapKeyRef: {name: warehouse, key: host, optional: true}}}]
            script: 'test -n "$HOST" && printf orders/$(params.day) >$(results.partition.path)'
  results: [{name: partition, value: $(tasks.load.results.partition)}]
---
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: report}
spec:
  params: [{name: partition}]
  tasks:
    - name: report
      taskSpec:
        results: [{name: title}]
        steps: [{image: busybox, script: "printf '$(context.trigger.scheduledDate) from $(params.partition)' >$(results.title.path)"}]
  results: [{name: title, value: $(tasks.report.results.title)}]
---
apiVersion: weft.dev/v1alpha1
kind: RunConfiguration
metadata: {name: load}
spec:
  run:
    ref: {kind: Graph, name: load}
    params: [{name: day, value: $(context.trigger.scheduledDate)}]
  triggers:
    schedules: [{cron: "30 1 * * *", timeZone: Europe/London}]
---
apiVersion: weft.dev/v1alpha1
kind: RunConfiguration
metadata: {name: report}
spec:
  run:
    ref: {kind: Graph, name: report}
    params: [{name: partition, valueFrom: {runConfiguration: load, output: partition}}]
  triggers:
    runConfigurations: [load]

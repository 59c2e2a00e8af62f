apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: steered}
spec:
  onFailure: continue
  tasks:
    - name: ask
      approval: {message: "Ship <b>it</b>?", params: [{name: size, enum: [small, large]}]}
    - name: talk
      taskSpec: {steps: [{image: busybox, script: "echo first line; sleep 8; echo second line"}]}
    - name: hold
      locks: [{name: stage, limit: 1}]
      forEach: {items: [a, b]}
      wait: {duration: 1h}
---
apiVersion: weft.dev/v1alpha1
kind: RunConfiguration
metadata: {name: yearly}
spec:
  run: {ref: {kind: Graph, name: steered}}
  triggers: {schedules: [{cron: "0 0 29 2 *"}]}

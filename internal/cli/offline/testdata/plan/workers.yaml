apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: pooled}
spec:
  workers: 2
  tasks:
    - {name: absent, taskRef: {name: elsewhere}}
    - {name: own, workers: 1, taskSpec: {steps: [{image: busybox, script: "true"}]}}
    - {name: sidecar, taskSpec: {steps: [{image: busybox, script: "true"}], sidecars: [{name: db, image: busybox}]}}

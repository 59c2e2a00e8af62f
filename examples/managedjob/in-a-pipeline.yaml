# The annotation keeps this ManagedJob from starting by itself. The PipelineRun runs it.
apiVersion: jobsmanager.raczylo.com/v1beta1
kind: ManagedJob
metadata:
  name: migrate
  annotations:
    weft.dev/template: "true"
spec:
  groups:
    - name: schema
      jobs:
        - name: upgrade
          image: busybox:1.36
          args: [echo, "upgrading to $(params.version)"]
---
apiVersion: tekton.dev/v1
kind: PipelineRun
metadata:
  name: upgrade
spec:
  pipelineSpec:
    tasks:
      - name: migrate
        taskRef: {apiVersion: jobsmanager.raczylo.com/v1beta1, kind: ManagedJob, name: migrate}
        params:
          - {name: version, value: "42"}

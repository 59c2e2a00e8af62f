apiVersion: tekton.dev/v1
kind: Pipeline
metadata: {name: nightly}
spec: {}
---
apiVersion: tekton.dev/v1
kind: PipelineRun
metadata: {generateName: nightly-}
spec:
  pipelineRef: {name: nightly}
  params:
    - {name: tables, value: [orders]}

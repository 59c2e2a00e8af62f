apiVersion: tekton.dev/v1
kind: PipelineRun
metadata:
  name: release
  annotations:
    keptn.sh/app: shop
    keptn.sh/version: 1.4.0
spec:
  pipelineSpec:
    tasks:
      - name: window
        taskRef: {apiVersion: lifecycle.keptn.sh/v1, kind: KeptnTaskDefinition, name: check-window}
        params:
          - {name: region, value: eu-west}
    finally:
      - name: tell
        taskRef: {apiVersion: lifecycle.keptn.sh/v1, kind: KeptnTaskDefinition, name: notify-releases}

# The model outlives the run that made it, so both stages keep their artifacts on this claim.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: models}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: weft.dev/v1alpha1
kind: RunConfiguration
metadata: {name: train}
spec:
  run:
    ref: {kind: KFPPipeline, name: train}
    params:
      - {name: samples, value: 10 20 60}
    workspaces:
      - {name: artifacts, persistentVolumeClaim: {claimName: models}}
  triggers:
    schedules:
      - {cron: "* * * * *", timeZone: Europe/London}
  concurrencyPolicy: Forbid
  historyLimit: 3
---
apiVersion: weft.dev/v1alpha1
kind: RunConfiguration
metadata: {name: score}
spec:
  run:
    ref: {kind: KFPPipeline, name: score}
    params:
      - {name: observed, value: 42}
      - name: model
        valueFrom: {runConfiguration: train, output: model}
    workspaces:
      - {name: artifacts, persistentVolumeClaim: {claimName: models}}
  triggers:
    runConfigurations: [train]

apiVersion: weft.dev/v1alpha1
kind: RunConfiguration
metadata: {name: nightly}
spec:
  run: {ref: {kind: Graph, name: words}}
  triggers: {schedules: [{cron: "0 2 * * *"}]}

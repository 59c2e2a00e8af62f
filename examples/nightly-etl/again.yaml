# The same date again. Through the Graph's resumeKey, it reuses what the last run loaded.
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata:
  name: nightly-etl-again
spec:
  customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: nightly-etl}
  params:
    - {name: date, value: "2030-01-31"}

apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata:
  name: nightly-etl
spec:
  customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: nightly-etl}
  params:
    - {name: date, value: "2030-01-31"}

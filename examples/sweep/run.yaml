apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata:
  name: sweep
spec:
  customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: sweep}
  params:
    - {name: target, value: "95"}

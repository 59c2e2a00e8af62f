apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata:
  name: recursion
spec:
  customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: coin-flip}
  params:
    - {name: seed, value: mark}

apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata:
  name: partitions
spec:
  customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: partitions}

apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata:
  name: cached-ci
spec:
  customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: cached-ci}
  params:
    - {name: revision, value: api=v1 lib=v1 web=v1}

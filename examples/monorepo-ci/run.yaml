apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata:
  name: monorepo-ci
spec:
  customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: monorepo-ci}
  params:
    - name: changed
      value: [lib/strings.go, README.md]

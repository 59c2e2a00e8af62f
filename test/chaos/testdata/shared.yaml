# What every namespace holds. Pods are refused until the account exists.
apiVersion: v1
kind: ServiceAccount
metadata: {name: default}
---
apiVersion: tekton.dev/v1
kind: Task
metadata: {name: work}
spec:
  params: [{name: what, default: all}]
  steps: [{name: main, image: busybox, command: [echo, $(params.what)]}]
---
apiVersion: tekton.dev/v1
kind: Task
metadata: {name: list}
spec:
  results: [{name: tables}]
  steps:
    - name: main
      image: busybox
      command: [sh, -c, 'printf ''["orders","users","refunds"]'' > $(results.tables.path)']
---
apiVersion: tekton.dev/v1
kind: Task
metadata: {name: needs-token}
spec:
  steps:
    - name: main
      image: busybox
      command: ["true"]
      env: [{name: TOKEN, valueFrom: {secretKeyRef: {name: missing, key: token}}}]
---
apiVersion: weft.dev/v1alpha1
kind: Semaphore
metadata: {name: warehouse}
spec: {limit: 2}

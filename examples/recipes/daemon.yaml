# A server that lives as long as the steps that use it: a sidecar, where Argo Workflows has a daemon.
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata:
  name: daemon
spec:
  tasks:
    - name: test
      taskSpec:
        results:
          - name: reply
        sidecars:
          - name: server
            image: busybox
            script: |
              #!/bin/sh
              trap exit TERM
              mkdir /tmp/site && printf pong >/tmp/site/ping
              httpd -f -p 127.0.0.1:8080 -h /tmp/site &
              wait
            # The steps start once this passes.
            readinessProbe:
              exec:
                command: [wget, -q, -O, /dev/null, "http://127.0.0.1:8080/ping"]
              periodSeconds: 1
        steps:
          - name: call
            image: busybox
            script: |
              wget -q -O $(results.reply.path) http://127.0.0.1:8080/ping
  results:
    - name: reply
      value: $(tasks.test.results.reply)
---
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata:
  name: daemon
spec:
  customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: daemon}

# A server that lives as long as the tasks that use it, and a request to it with a header from a Secret.
apiVersion: v1
kind: Secret
metadata: {name: site-login}
stringData: {basic: "dGVzdDp0ZXN0"} # test:test
---
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: service}
spec:
  tasks:
    - name: site
      service: true
      timeout: 5m # to become ready
      taskSpec:
        sidecars:
          - name: server
            image: busybox
            script: |
              #!/bin/sh
              trap exit TERM
              mkdir /tmp/site && echo '{"state": "up"}' >/tmp/site/health
              echo /:test:test >/tmp/httpd.conf
              httpd -f -p 8080 -h /tmp/site -c /tmp/httpd.conf &
              wait
            readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
    - name: health
      http:
        url: http://$(tasks.site.results.ip):8080/health
        headers: [{name: Authorization, value: "Basic ", secretKeyRef: {name: site-login, key: basic}}]
      retries: 2
      repeat: {until: json(results.body).state == "up", interval: 2s}
    - name: refused
      http:
        url: http://$(tasks.site.results.ip):8080/health
        succeedWhen: response.status == 401
  results:
    - {name: state, value: $(tasks.health.results.body.state)}
    - {name: without-login, value: $(tasks.refused.results.status)}
---
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: service}
spec:
  customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: service}

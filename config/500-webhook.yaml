apiVersion: apps/v1
kind: Deployment
metadata: {name: weft-webhook, namespace: weft-system}
spec:
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: weft
      app.kubernetes.io/component: webhook
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: weft-webhook
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: webhook
          image: ko://weft.dev/weft/cmd/webhook
          env:
            - name: SYSTEM_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - {name: KUBERNETES_MIN_VERSION, value: 1.30.0}
            - {name: WEBHOOK_NAME, value: weft-webhook}
            - {name: WEBHOOK_DISABLE_NAMESPACE_OWNERSHIP, value: "true"}
          resources:
            requests: {cpu: 20m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          ports:
            - {name: probes, containerPort: 8080}
            - {name: https, containerPort: 8443}
          readinessProbe:
            httpGet: {path: /readiness, port: probes}
            periodSeconds: 2
            timeoutSeconds: 5
          # The probes answer only once the caches are full, which takes a while in a large cluster.
          startupProbe:
            httpGet: {path: /health, port: probes}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /health, port: probes}
            timeoutSeconds: 10
            failureThreshold: 6
---
apiVersion: v1
kind: Service
metadata: {name: weft-webhook, namespace: weft-system}
spec:
  selector:
    app.kubernetes.io/name: weft
    app.kubernetes.io/component: webhook
  ports:
    - {name: https, port: 443, targetPort: https}
---
# The webhook fills this in.
apiVersion: v1
kind: Secret
metadata: {name: weft-webhook-certs, namespace: weft-system}

# In place of the Deployment: each replica serves the runs of one bucket, and no lease is held.
# replicas must equal buckets in config-leader-election. docs/operate/operations.md has the steps.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: weft-controller, namespace: weft-system}
spec:
  replicas: 2
  serviceName: weft-controller
  podManagementPolicy: Parallel
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: weft
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: weft-controller
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: ko://weft.dev/weft/cmd/controller
          env:
            - name: SYSTEM_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - {name: KUBERNETES_MIN_VERSION, value: 1.30.0}
            - name: STATEFUL_CONTROLLER_ORDINAL
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - {name: STATEFUL_SERVICE_NAME, value: weft-controller}
            - {name: KUBE_API_QPS, value: "500"}
            - {name: KUBE_API_BURST, value: "1000"}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          ports:
            - {name: probes, containerPort: 8080}
            - {name: metrics, containerPort: 9090}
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

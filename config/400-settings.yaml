# docs/operations.md lists the keys. A run keeps the settings that it started with.
apiVersion: v1
kind: ConfigMap
metadata: {name: config-defaults, namespace: weft-system}
data:
  kfp-launcher-image: ko://weft.dev/weft/cmd/launcher
  kfp-transfer-image: ko://weft.dev/weft/cmd/transfer
---
apiVersion: v1
kind: ConfigMap
metadata: {name: config-leader-election, namespace: weft-system}
data:
  lease-duration: 15s
  renew-deadline: 10s
  retry-period: 2s
---
apiVersion: v1
kind: ConfigMap
metadata: {name: config-logging, namespace: weft-system}
data:
  loglevel.weft-controller: info
  loglevel.weft-webhook: info
---
apiVersion: v1
kind: ConfigMap
metadata: {name: config-observability, namespace: weft-system}

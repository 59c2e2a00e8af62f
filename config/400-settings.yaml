# docs/operate/operations.md lists the keys. A run keeps the settings that it started with.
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
  # A standby takes over within lease-duration and two polls, each of up to 2.2 times retry-period.
  lease-duration: 10s
  renew-deadline: 8s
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

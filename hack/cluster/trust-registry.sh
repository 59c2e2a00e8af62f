#!/usr/bin/env bash
# Points Weft's controller at the test cluster's registry, with the host aliases and the certificate that Tekton's has.
# A later 'ko apply' keeps the patch, as config/ sets none of these fields.
set -euo pipefail
# shellcheck source=hack/cluster/state.sh
source "$(dirname "${BASH_SOURCE[0]}")/state.sh"

aliases=$(kubectl --namespace tekton-pipelines get deployment tekton-pipelines-controller --output 'jsonpath={.spec.template.spec.hostAliases}')
kubectl --namespace weft-system create configmap registry-cert --from-file "$node/registry-ca.crt" --dry-run=client --output yaml |
  kubectl apply --filename - >/dev/null
kubectl --namespace weft-system patch deployment weft-controller --patch "
spec:
  template:
    spec:
      hostAliases: $aliases
      volumes: [{name: registry-cert, configMap: {name: registry-cert}}]
      containers:
        - name: controller
          env: [{name: SSL_CERT_DIR, value: /etc/registry-cert}]
          volumeMounts: [{name: registry-cert, mountPath: /etc/registry-cert, readOnly: true}]" >/dev/null

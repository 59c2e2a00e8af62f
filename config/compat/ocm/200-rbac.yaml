# A ManifestWork is near-admin on its cluster. The controller makes one only where the setting remote-targets allows.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: weft-controller-ocm, labels: {app.kubernetes.io/name: weft}}
rules:
  - apiGroups: [work.open-cluster-management.io]
    resources: [manifestworks]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [placementdecisions]
    verbs: [list, watch]
  # Its count says whether the decisions are complete.
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [placements]
    verbs: [get]
  # For a PipelineRun that is sent whole.
  - apiGroups: [tekton.dev]
    resources: [pipelineruns/status]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: weft-controller-ocm, labels: {app.kubernetes.io/name: weft}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: weft-controller-ocm}
subjects:
  - {kind: ServiceAccount, name: weft-controller, namespace: weft-system}

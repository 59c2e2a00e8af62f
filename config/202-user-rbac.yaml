apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: weft-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [weft.dev]
    resources: [graphs, kfppipelines, kfppipelineversions, runconfigurations, journals, approvals, semaphores, cacheentries, claimhistories]
    verbs: [get, list, watch]
---
# Nobody but the controller may write a Journal, a CacheEntry or a ClaimHistory: whoever can, can forge any outcome.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: weft-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [weft.dev]
    resources: [graphs, kfppipelines, kfppipelineversions, runconfigurations, semaphores]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [weft.dev]
    resources: [approvals]
    verbs: [create]
  - apiGroups: [weft.dev]
    resources: [cacheentries]
    verbs: [delete, deletecollection]

apiVersion: v1
kind: ServiceAccount
metadata: {name: weft-controller, namespace: weft-system}
---
# All of it is namespaced: with --namespace, a RoleBinding there can replace the ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: weft-controller}
rules:
  - apiGroups: [tekton.dev]
    resources: [customruns, taskruns, pipelineruns]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [tekton.dev]
    resources: [customruns/status]
    verbs: [update]
  # To end a deleted child whose finalizer Tekton's webhook would otherwise never let go.
  - apiGroups: [tekton.dev]
    resources: [taskruns/status, pipelineruns/status]
    verbs: [patch]
  - apiGroups: [tekton.dev]
    resources: [tasks, pipelines, stepactions]
    verbs: [get]
  - apiGroups: [weft.dev]
    resources: [graphs, kfppipelines, runconfigurations]
    verbs: [get, list, watch]
  - apiGroups: [weft.dev]
    resources: [kfppipelines/status, runconfigurations/status]
    verbs: [update]
  - apiGroups: [weft.dev]
    resources: [kfppipelineversions]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [weft.dev]
    resources: [journals]
    verbs: [list, create, update]
  # Patching sets the owner, and some clusters allow that only to those who may delete.
  - apiGroups: [weft.dev]
    resources: [approvals]
    verbs: [list, watch, patch, delete]
  # It creates and deletes only those of concurrency groups and of locks with a limit, and updates only a finalizer.
  - apiGroups: [weft.dev]
    resources: [semaphores]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [weft.dev]
    resources: [semaphores/status]
    verbs: [update]
  - apiGroups: [weft.dev]
    resources: [cacheentries]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [weft.dev]
    resources: [claimhistories]
    verbs: [get, list, watch, create, update, delete]
  # The list says why a pod is pending, or was stopped.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, create, patch]
  # To stop a pod that Tekton has left, and see it go. The admission policy pods.weft.dev allows nothing else.
  # The watch shows which pods have a claim writable, and so may undo a success.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch, delete]
  # To pass large values to and from a step that Weft added. The admission policy exec.weft.dev allows nothing else.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  # To keep the last lines of a task that does not succeed, since Tekton may delete its pod.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # What a pod reads of a ConfigMap is part of a fingerprint, as a hash. One ConfigMap names a namespace's artifact store.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
  # A claim's UID is part of a fingerprint, and a CustomRun on its own may give a volumeClaimTemplate.
  # It gives a run's own claims to a resume, and deletes a KFP run's workspace. The admission policy claims.weft.dev allows nothing else.
  # Under OwnerReferencesPermissionEnforcement, as on OpenShift, changing a claim's owners needs delete too.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: weft-controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: weft-controller}
subjects:
  - {kind: ServiceAccount, name: weft-controller, namespace: weft-system}

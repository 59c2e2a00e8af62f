apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: weft-controller-kfp-tekton, labels: {app.kubernetes.io/name: weft}}
rules:
  - apiGroups: [custom.tekton.dev]
    resources: [pipelineloops, exithandlers]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: weft-controller-kfp-tekton, labels: {app.kubernetes.io/name: weft}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: weft-controller-kfp-tekton}
subjects:
  - {kind: ServiceAccount, name: weft-controller, namespace: weft-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: weft-view-kfp-tekton
  labels:
    app.kubernetes.io/name: weft
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [custom.tekton.dev]
    resources: [pipelineloops, exithandlers]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: weft-edit-kfp-tekton
  labels:
    app.kubernetes.io/name: weft
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [custom.tekton.dev]
    resources: [pipelineloops, exithandlers]
    verbs: [create, update, patch, delete, deletecollection]

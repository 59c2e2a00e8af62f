# All of it is namespaced: with --namespace, a RoleBinding there can replace the ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: weft-managedjob-controller, labels: {app.kubernetes.io/name: weft}}
rules:
  # The patch is of the finalizer.
  - apiGroups: [jobsmanager.raczylo.com]
    resources: [managedjobs]
    verbs: [get, list, watch, patch]
  - apiGroups: [jobsmanager.raczylo.com]
    resources: [managedjobs/status]
    verbs: [patch]
  # To read an image's entrypoint with its pull secrets.
  - apiGroups: [""]
    resources: [secrets, serviceaccounts]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: weft-managedjob-controller, labels: {app.kubernetes.io/name: weft}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: weft-managedjob-controller}
subjects:
  - {kind: ServiceAccount, name: weft-controller, namespace: weft-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: weft-managedjob-view
  labels:
    app.kubernetes.io/name: weft
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [jobsmanager.raczylo.com]
    resources: [managedjobs]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: weft-managedjob-edit
  labels:
    app.kubernetes.io/name: weft
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [jobsmanager.raczylo.com]
    resources: [managedjobs]
    verbs: [create, update, patch, delete, deletecollection]

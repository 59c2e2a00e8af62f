apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: weft-controller-keptn, labels: {app.kubernetes.io/name: weft}}
rules:
  - apiGroups: [lifecycle.keptn.sh]
    resources: [keptntaskdefinitions]
    verbs: [get, list, watch]
  - apiGroups: [lifecycle.keptn.sh]
    resources: [keptntaskdefinitions/status]
    verbs: [patch]
  # It reads the code that a definition names. It changes and deletes only what a definition owns.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, delete]
  # To read an image's entrypoint with its pull secrets.
  - apiGroups: [""]
    resources: [secrets, serviceaccounts]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: weft-controller-keptn, labels: {app.kubernetes.io/name: weft}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: weft-controller-keptn}
subjects:
  - {kind: ServiceAccount, name: weft-controller, namespace: weft-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: weft-view-keptn
  labels:
    app.kubernetes.io/name: weft
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [lifecycle.keptn.sh]
    resources: [keptntaskdefinitions]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: weft-edit-keptn
  labels:
    app.kubernetes.io/name: weft
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [lifecycle.keptn.sh]
    resources: [keptntaskdefinitions]
    verbs: [create, update, patch, delete, deletecollection]

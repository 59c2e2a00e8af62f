# Settings and leader election, for both programs.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: weft-system, namespace: weft-system}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: weft-system, namespace: weft-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: weft-system}
subjects:
  - {kind: ServiceAccount, name: weft-controller, namespace: weft-system}
  - {kind: ServiceAccount, name: weft-webhook, namespace: weft-system}

apiVersion: v1
kind: ServiceAccount
metadata: {name: weft-webhook, namespace: weft-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: weft-webhook}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [webhook.weft.dev]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: weft-webhook}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: weft-webhook}
subjects:
  - {kind: ServiceAccount, name: weft-webhook, namespace: weft-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: weft-webhook, namespace: weft-system}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [weft-webhook-certs]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: weft-webhook, namespace: weft-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: weft-webhook}
subjects:
  - {kind: ServiceAccount, name: weft-webhook, namespace: weft-system}

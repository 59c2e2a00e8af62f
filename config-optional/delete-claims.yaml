# Lets KFP's deletepvc tasks work, where the setting kfp-manage-claims is true. No install applies it.
# The admission policy claims.weft.dev asks for this verb before it lets the controller delete a claim that createpvc made.
# To confine it, replace the ClusterRoleBinding with a RoleBinding in each namespace that needs it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: weft-delete-claims, labels: {app.kubernetes.io/name: weft}}
rules:
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [deletepvc]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: weft-delete-claims, labels: {app.kubernetes.io/name: weft}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: weft-delete-claims}
subjects:
  - {kind: ServiceAccount, name: weft-controller, namespace: weft-system}

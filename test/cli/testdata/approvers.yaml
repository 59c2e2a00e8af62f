# The least that answering an approval needs.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: approver}
rules:
  - {apiGroups: [tekton.dev], resources: [customruns], verbs: [get, list]}
  - {apiGroups: [weft.dev], resources: [journals], verbs: [list]}
  - {apiGroups: [weft.dev], resources: [approvals], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: approvers}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: approver}
subjects:
  - {kind: User, name: alice}
  - {kind: User, name: bob}
  - {kind: User, name: mallory}

# What the any-task command needs. The AnySequencer custom task needs none of it.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: any-task}
rules:
  - apiGroups: [tekton.dev]
    resources: [pipelineruns]
    verbs: [get]
  - apiGroups: [tekton.dev]
    resources: [taskruns, customruns]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: any-task}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: any-task}
subjects:
  - {kind: ServiceAccount, name: default}
  - {kind: ServiceAccount, name: pipeline-runner}

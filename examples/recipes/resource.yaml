# Creates a Job, waits for it, takes a result from its status, and deletes it.
apiVersion: v1
kind: ServiceAccount
metadata: {name: jobs}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: jobs}
rules: [{apiGroups: [batch], resources: [jobs], verbs: [create, get, patch, delete]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: jobs}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: jobs}
subjects: [{kind: ServiceAccount, name: jobs}]
---
apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: resource}
spec:
  params:
    - {name: shards, default: "2"}
    - {name: command, default: "true"}
  tasks:
    - name: train
      serviceAccountName: jobs
      resource:
        action: create
        manifest:
          apiVersion: batch/v1
          kind: Job
          metadata: {generateName: train-}
          spec:
            completions: {$cel: int(params.shards)}
            backoffLimit: 0
            template:
              spec:
                restartPolicy: Never
                terminationGracePeriodSeconds: 1
                containers: [{name: main, image: busybox, imagePullPolicy: IfNotPresent, command: [sh, -c, $(params.command)]}]
        succeedWhen: object.status.conditions.exists(c, c.type == "Complete")
        failWhen: object.status.conditions.exists(c, c.type == "Failed")
        results: [{name: done, cel: object.status.succeeded}]
    - name: remove
      serviceAccountName: jobs
      resource:
        action: delete
        manifest: {apiVersion: batch/v1, kind: Job, metadata: {name: $(tasks.train.results.name)}}
  results: [{name: done, value: $(tasks.train.results.done)}]
---
apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata: {name: resource}
spec:
  customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: resource}

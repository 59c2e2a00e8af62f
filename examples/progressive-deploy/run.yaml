apiVersion: tekton.dev/v1beta1
kind: CustomRun
metadata:
  name: progressive-deploy
spec:
  customRef: {apiVersion: weft.dev/v1alpha1, kind: Graph, name: progressive-deploy}
  params:
    - {name: version, value: v2}
    - {name: previous, value: v1}
    # Every user is in this group. Name a narrower one for real work.
    - {name: approvers, value: "system:authenticated"}
  workspaces:
    - name: stages
      volumeClaimTemplate:
        spec:
          accessModes: [ReadWriteOnce]
          resources:
            requests: {storage: 16Mi}

apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: shout}
spec:
  params: [{name: source}]
  tasks:
    - name: shout
      cache: {}
      inputs: [{workspace: data, path: in, from: $(params.source)}]
      outputs: [{name: loud, workspace: data, path: out}]
      taskSpec:
        workspaces: [{name: data}]
        steps:
          - image: busybox
            workingDir: $(workspaces.data.path)
            script: mkdir out; tr a-z A-Z <in/docs/note.txt >out/note.txt
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: store}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 16Mi}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: weft-artifacts}
data: {store: claim://store}

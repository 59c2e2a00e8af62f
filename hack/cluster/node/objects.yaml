apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: standard
  annotations:
    storageclass.kubernetes.io/is-default-class: "true"
provisioner: test.weft.dev/directory
---
apiVersion: v1
kind: Node
metadata:
  name: kwok
  labels:
    type: kwok
    kubernetes.io/hostname: kwok
    kubernetes.io/os: linux
spec:
  taints:
    - key: kwok
      effect: NoSchedule
status:
  capacity: &room
    cpu: 100k
    memory: 1Pi
    ephemeral-storage: 1Pi
    pods: 1M
  allocatable: *room

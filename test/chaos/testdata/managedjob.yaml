# A ManagedJob on its own has no pod template, so these pods are real.
apiVersion: jobsmanager.raczylo.com/v1beta1
kind: ManagedJob
metadata: {name: NAME}
spec:
  retries: 4
  groups:
    - name: backup
      jobs:
        - {name: dump, image: "busybox:1.36", args: [sleep, "2"]}
        - {name: send, image: "busybox:1.36", args: [echo, sent]}

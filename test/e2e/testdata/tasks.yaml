# The Tasks in every test's namespace. On the kwok node, this one succeeds at once.
apiVersion: tekton.dev/v1
kind: Task
metadata:
  name: instant
spec:
  params:
    - {name: value, default: ""}
  steps:
    - {name: work, image: busybox, command: ["true"]}
---
# On the kwok node, this one's pod stays Pending until the test ends it.
apiVersion: tekton.dev/v1
kind: Task
metadata:
  name: held
  annotations:
    test.weft.dev/hold: "true"
spec:
  params:
    - {name: value, default: ""}
  steps:
    - {name: work, image: busybox, command: ["true"]}

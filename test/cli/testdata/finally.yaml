apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: finally}
spec:
  tasks:
    - {name: late, timeout: 1s, approval: {message: Quick}}
  finally:
    - {name: linger, wait: {duration: 30m}}

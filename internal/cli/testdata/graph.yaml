apiVersion: weft.dev/v1alpha1
kind: Graph
metadata: {name: load}
spec:
  params:
    - {name: date}
    - {name: tables, default: [orders]}
    - {name: db, type: object, properties: {host: {}, port: {}}, default: {host: db, port: "1"}}
  tasks:
    - {name: rest, wait: {duration: 1s}}

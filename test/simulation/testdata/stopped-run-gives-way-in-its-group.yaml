faults:
- does: stop the parent
  "on": create child
runs:
- concurrency: cancelOlder
  graph:
    tasks:
    - body: taskRef
      name: d
      workspace: true
  memberOf: tasks
- concurrency: cancelOlder
  graph:
    tasks:
    - name: d
seed: 23124

faults:
- does: stop the parent
  "on": create child
- does: retry
  "on": a failure
runs:
- graph:
    tasks:
    - fails: 1
      items: 3
      name: a
  memberOf: tasks
seed: 73805

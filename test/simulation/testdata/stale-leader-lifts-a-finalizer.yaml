faults:
- does: freeze after
  for: 1500
  "on": update journals
- does: land late
  "on": create child
pruner: true
runs:
- graph:
    tasks:
    - body: taskRef
      name: a
seed: 4477

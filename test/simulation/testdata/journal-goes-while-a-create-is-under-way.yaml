faults:
- does: break the watch
  for: 4000
  "on": any write
- does: commit late
  for: 3000
  nth: 1
  "on": create child
- after: 10
  does: delete the namespace
  nth: 1
  "on": create child
runs:
- graph:
    tasks:
    - cluster: west
      name: a
    - body: taskRef
      name: e
seed: 92414

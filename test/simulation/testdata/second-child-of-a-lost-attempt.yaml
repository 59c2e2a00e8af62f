faults:
- after: 300
  does: second leader
  for: 2000
  "on": update journals
- after: 300
  does: delete a running child
  "on": update journals
runs:
- graph:
    parallelism: 1
    tasks:
    - name: b
      takes: 3000
    - body: taskRef
      name: d
seed: 4240

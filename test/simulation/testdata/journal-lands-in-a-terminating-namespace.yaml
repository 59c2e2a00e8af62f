faults:
- does: commit late
  for: 187
  nth: 11
  "on": any write
- after: 93
  does: delete the namespace
  nth: 2
  "on": status customruns
- does: crash after
  nth: 3
  "on": update journals
runs:
- graph:
    tasks:
    - body: taskRef
      name: a
      takes: 3000
    - fails: 1
      failsBy: memory, before the last step
      locks:
      - a
      name: b
- at: 2000
  graph:
    tasks:
    - body: taskRef
      cluster: west
      name: a
  memberOf: tasks
seed: 90895

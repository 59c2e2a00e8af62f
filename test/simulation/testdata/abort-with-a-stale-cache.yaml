faults:
- does: lose the answer
  nth: 7
  "on": any write
- does: abort
  nth: 5
  "on": any write
runs:
- byReference: true
  graph:
    tasks:
    - name: a
    - body: taskRef
      name: c
      takes: 400
  padding: 63771
seed: 4672

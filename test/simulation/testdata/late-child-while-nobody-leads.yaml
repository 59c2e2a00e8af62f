faults:
- does: freeze after
  for: 250
  nth: 2
  "on": update journals
- does: cancel
  nth: 2
  "on": update journals
- does: crash after
  for: 1000
  nth: 9
  "on": any write
runs:
- byReference: true
  graph:
    tasks:
    - name: a
    - after:
      - a
      body: taskRef
      name: b
seed: 2617

faults:
- does: commit late
  for: 14000
  nth: 2
  "on": create child
- does: crash after
  nth: 10
  "on": any write
- does: delete the run
  nth: 2
  "on": create child
- does: crash before
  for: 187
  nth: 1
  "on": update journals
- after: 20
  does: pause
  for: 8000
  nth: 15
  "on": any write
  run: 1
runs:
- graph:
    tasks:
    - name: a
    - body: taskRef
      cluster: east
      locks:
      - a
      name: b
- at: 300
  graph:
    tasks:
    - name: a
    - body: taskRef
      cluster: east
      locks:
      - a
      name: b
      takes: 400
seed: 17088

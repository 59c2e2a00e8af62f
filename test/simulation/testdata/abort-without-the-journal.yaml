faults:
- after: 750
  does: abort
  "on": create child
- does: refuse
  nth: 5
  "on": update journals
runs:
- byReference: true
  graph:
    tasks:
    - name: a
    - name: b
    - after:
      - b
      body: taskRef
      name: d
    - graph:
        tasks:
        - body: custom
          name: a
          takes: 1250
      name: e
seed: 4959

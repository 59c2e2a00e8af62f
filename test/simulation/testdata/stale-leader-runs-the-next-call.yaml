faults:
- does: freeze before
  for: 8000
  nth: 3
  "on": update journals
- does: refuse
  for: 3000
  nth: 3
  "on": any write
runs:
- graph:
    tasks:
    - graph:
        tasks:
        - body: taskRef
          items: 3
          name: b
          takes: 1000
      name: a
    workers: 1
seed: 5752

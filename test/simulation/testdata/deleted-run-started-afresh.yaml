faults:
- does: freeze before
  for: 156
  "on": list journals
- does: delete the run
  nth: 4
  "on": any write
prunes: true
runs:
- graph:
    tasks:
    - name: b
seed: 1052

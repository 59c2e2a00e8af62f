faults:
- does: break the watch
  for: 4000
  "on": any write
runs:
- graph:
    tasks:
    - body: custom
      fails: 1
      name: a
      timeout: 3000
seed: 21946

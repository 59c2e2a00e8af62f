faults:
- does: abort
  "on": list journals
ignoresDeadlines: true
runs:
- graph:
    tasks:
    - fails: 1
      failsBy: missing secret
      name: a
seed: 11230

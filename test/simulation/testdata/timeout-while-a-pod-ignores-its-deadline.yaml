ignoresDeadlines: true
runs:
- graph:
    tasks:
    - fails: 1
      failsBy: memory, before the last step
      name: a
    timeout: 4000
seed: 2184

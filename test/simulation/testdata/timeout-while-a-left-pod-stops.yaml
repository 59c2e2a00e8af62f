runs:
- graph:
    tasks:
    - fails: 1
      failsBy: missing secret
      name: b
  timeout: 1000
seed: 796

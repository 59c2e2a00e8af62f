runs:
- graph:
    tasks:
    - failsBy: lost status
      name: c
      pends: 1
seed: 420
skew: -40000

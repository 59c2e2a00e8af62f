runs:
- graph:
    tasks:
    - graph:
        tasks:
        - body: pipelineSpec
          fails: 1
          failsBy: lost status
          name: b
      name: a
seed: 1616

runs:
- graph:
    parallelism: 1
    tasks:
    - name: a
    - graph:
        parallelism: 1
        tasks:
        - items: 2
          name: a
          takes: 1250
        timeout: 1000
      name: b
    workers: 1
  retries: 1
seed: 22906

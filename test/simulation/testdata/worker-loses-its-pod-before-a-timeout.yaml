faults:
- after: 750
  does: delete the pod of a worker
  "on": update journals
runs:
- graph:
    tasks:
    - graph:
        tasks:
        - graph:
            tasks:
            - name: a
              takes: 750
          name: a
          timeout: 3000
      name: a
    workers: 1
seed: 12235

faults:
- does: refuse
  "on": any write
runs:
- graph:
    finally:
    - graph:
        tasks:
        - name: a
          takes: 2500
      name: z
      timeout: 3000
    tasks:
    - name: a
    - name: b
    - name: c
    - name: e
    workers: 1
seed: 24627

faults:
- does: refuse
  for: 1000
  nth: 6
  "on": update journals
- does: land late
  "on": update journals
- does: second leader
  nth: 19
  "on": any write
runs:
- graph:
    finally:
    - name: z
    tasks:
    - graph:
        tasks:
        - body: wait
          name: a
          takes: 1
      name: c
    workers: 1
- graph:
    tasks:
    - name: c
seed: 19596

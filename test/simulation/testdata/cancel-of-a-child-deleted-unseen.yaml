faults:
- does: refuse
  for: 1000
  nth: 4
  "on": any write
- after: 1500
  does: delete a running child
  "on": any write
- does: refuse
  for: 1000
  nth: 5
  "on": any write
- does: freeze after
  for: 62
  nth: 18
  "on": any write
- does: cancel
  nth: 18
  "on": any write
runs:
- graph:
    parallelism: 2
    tasks:
    - locks:
      - a
      name: a
      takes: 19
    - graph:
        finally:
        - name: z
        tasks:
        - body: taskRef
          name: b
          takes: 100
      name: b
seed: 1969

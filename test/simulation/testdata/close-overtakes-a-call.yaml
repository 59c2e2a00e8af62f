faults:
- after: 4000
  does: second leader
  for: 5000
  "on": list journals
- does: land late
  for: 175
  nth: 3
  "on": create child
- does: crash after
  for: 1000
  "on": any write
runs:
- graph:
    finally:
    - body: approval
      name: z
    tasks:
    - graph:
        tasks:
        - locks:
          - b
          name: a
          takes: 6000
          workspace: true
        - body: taskRef
          name: b
      name: a
    workers: 2
- at: 2000
  graph:
    tasks:
    - graph:
        finally:
        - name: z
        tasks:
        - locks:
          - a
          - b
          name: a
          workspace: true
        - name: b
      name: a
    workers: 2
seed: 4035

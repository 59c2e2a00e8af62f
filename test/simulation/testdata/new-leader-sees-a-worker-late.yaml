faults:
- does: freeze after
  nth: 2
  "on": create child
runs:
- graph:
    finally:
    - fails: 1
      name: z
    tasks:
    - name: a
    - cluster: west
      name: c
    workers: 1
  retries: 1
- at: 1000
  graph:
    tasks:
    - cluster: west
      name: c
seed: 4617

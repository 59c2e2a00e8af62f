definedAt: 3000
faults:
- does: freeze before
  for: 3000
  nth: 3
  "on": create child
- does: break the watch
  for: 4000
  nth: 14
  "on": any write
- does: freeze after
  nth: 4
  "on": any write
runs:
- graph:
    finally:
    - graph:
        tasks:
        - fails: 1
          name: a
      locks:
      - b
      name: z
      retries: 1
    tasks:
    - name: a
    - graph:
        tasks:
        - body: taskRef
          items: 3
          name: a
      name: e
seed: 11708

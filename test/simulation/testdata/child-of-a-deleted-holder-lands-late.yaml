faults:
- does: freeze before
  for: 750
  "on": create child
- does: delete the run
  nth: 6
  "on": any write
runs:
- graph:
    tasks:
    - locks:
      - a
      name: a
- graph:
    tasks:
    - graph:
        tasks:
        - items: 2
          name: a
      locks:
      - a
      name: a
seed: 85712

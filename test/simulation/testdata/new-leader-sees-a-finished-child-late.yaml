faults:
- after: 4000
  does: second leader
  "on": create child
- does: crash before
  nth: 1
  "on": any write
quota: 1
quotaCountsFinished: true
runs:
- graph:
    tasks:
    - name: a
      takes: 400
    - after:
      - a
      body: custom
      fails: 1
      name: b
      retries: 1
seed: 31101

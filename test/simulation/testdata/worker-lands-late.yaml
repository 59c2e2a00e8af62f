faults:
- does: land late
  "on": create child
- does: break the watch
  nth: 12
  "on": any write
- does: cancel
  nth: 4
  "on": any write
- does: crash after
  nth: 7
  "on": any write
- after: 7
  does: stall the watch
  for: 10000
  nth: 1
  "on": create child
runs:
- byReference: true
  graph:
    finally:
    - graph:
        tasks:
        - body: taskRef
          name: a
      name: z
      retries: 1
      timeout: 500
    tasks:
    - graph:
        finally:
        - body: custom
          locks:
          - b
          name: z
        tasks:
        - name: b
      name: a
    workers: 1
seed: 62023

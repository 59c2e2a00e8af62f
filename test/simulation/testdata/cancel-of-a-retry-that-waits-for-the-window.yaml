faults:
- does: cancel
  nth: 1
  "on": delete child
- does: retry
  "on": a failure
prunes: true
runs:
- graph:
    tasks:
    - graph:
        finally:
        - fails: 1
          name: z
          takes: 1
        tasks:
        - name: a
      items: 2
      name: a
      parallelism: 1
      tolerate: 1
seed: 57242

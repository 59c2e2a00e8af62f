faults:
- does: freeze before
  for: 1000
  nth: 1
  "on": create child
- does: freeze before
  for: 1000
  "on": create child
pruner: true
runs:
- graph:
    tasks:
    - graph:
        finally:
        - name: z
        tasks:
        - body: taskRef
          name: a
          when: "false"
      name: a
seed: 8178

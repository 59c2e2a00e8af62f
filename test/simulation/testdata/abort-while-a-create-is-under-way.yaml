faults:
- {does: commit late, "on": create child, for: 500}
- {does: abort, "on": update journals}
runs:
- concurrency: cancelOlder
  graph:
    tasks:
    - {name: e}
- concurrency: cancelOlder
  graph:
    tasks:
    - {name: c, takes: 156}
seed: 162

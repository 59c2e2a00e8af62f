faults:
- {does: refuse, "on": create child, for: 1000}
- {does: stall the watch, "on": create child, for: 8000, watch: taskruns}
- {does: second leader, "on": create child, after: 1100, for: 8000}
- {does: cancel, "on": create child, after: 1300}
runs:
- graph:
    finally:
    - {name: z, body: taskRef}
    tasks:
    - {name: a, body: taskRef}
    - {name: b, body: taskRef, takes: 6000}
seed: 2
